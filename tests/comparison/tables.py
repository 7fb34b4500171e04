"""What must not depend on when or where a comparison ran."""

TIMED = ("seconds", "build_seconds", "seconds_to_target")


def untimed(found):
    """The JSON of a comparison without its timings, nor how much of it was stored already."""

    def rows(table):
        kept = (row for row in found[table] if row.get("score") not in TIMED)
        return [{name: value for name, value in row.items() if name not in TIMED} for row in kept]

    return {table: rows(table) for table in ("runs", "summary", "scores", "curves", "truths")}
