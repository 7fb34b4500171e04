"""Times the refusal of specs that are past a limit, under a 4 GB cap, and the loading of long tables.

python -m benchmarks.limits
"""

import sys
from collections.abc import Iterator

import momdp_dsl as md
from benchmarks.build import long_table
from benchmarks.fuzz import outcomes

_COINS = "maximize r; var b[{0}]: bool = 0\n"
# Each with what its refusal must say; None if it must be answered.
HOSTILE = {
    "2 ** 60 states, one domain": ("maximize r; var x: 1..2 ** 60 = 1; action go { x += 1 }", "below 2 ** 53"),
    "2 ** 60 states, 60 switches": (_COINS.format(60) + "action flip(i: 0..59) { b[i] = not b[i] }", "MOMDP_MAX_"),
    "2 ** 60 states, two counters": (
        "maximize r; var x[2]: 1..2 ** 30 = 1; action go(i: 0..1) { x[i] = min(x[i] + 1, 2 ** 30) }",
        "MOMDP_MAX_STATES",
    ),
    "10 ** 9 actions": ("maximize r; action go(n: 1..10 ** 9) { r += n }", "MOMDP_MAX_ACTIONS"),
    "a loop of 10 ** 13": ("maximize r; action go { for i in 1..10 ** 13 { r += 1 } }", "MOMDP_MAX_WORK"),
    "a constant sum of 10 ** 13": ("maximize r; const c = sum(i for i in 1..10 ** 13); action go {}", "MOMDP_MAX_"),
    "200 coins": (_COINS.format(200) + "action go { for i in 0..199 { b[i] ~ bernoulli(0.5) } }", "MOMDP_MAX_BRANCHES"),
    "9 ** 9 ** 9": ("maximize r; action go { r += 9 ** 9 ** 9 }", "9 ** 9 ** 9"),
    "60 coins in a sum": ("maximize r; action go { for i in 1..60 { chance 0.5 { r += 1 } }; end }", None),
}


def check(text: str) -> None:
    md.check(md.loads(text))


def measured(texts: dict[str, str]) -> Iterator[tuple[str, str, str, float]]:
    """Each name, with the kind of outcome, its message and its seconds. Start-up is left out."""
    results = outcomes([long_table(2), *texts.values()], check)
    next(results)
    for name, (_, *result) in zip(texts, results, strict=True):
        yield name, *result


def main() -> None:
    tables = {f"a table of {rows:,} rows": long_table(rows) for rows in (25_000, 50_000, 100_000)}
    failed = False
    for name, kind, message, seconds in measured({name: text for name, (text, _) in HOSTILE.items()} | tables):
        print(f"{name:30} {seconds:6.2f} s  {message.splitlines()[0] if message else kind}", flush=True)
        failed |= kind in ("traceback", "crash", "hang")
    sys.exit(failed)


if __name__ == "__main__":
    main()
