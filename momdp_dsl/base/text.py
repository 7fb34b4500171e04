"""Numbers, names and tables as text for people."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """The text with control characters spelled out, so that they cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text.replace("\t", "    "))


def nearest(name: str, known: Iterable[str], otherwise: str) -> str:
    """The fix for an unknown name: the nearest known one, if any is near."""
    from difflib import get_close_matches

    by_folded = {other.casefold(): other for other in known}
    matches = get_close_matches(name.casefold()[:100], by_folded, n=1)
    return f"did you mean `{by_folded[matches[0]]}`?" if matches else otherwise


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float) -> str:
    return f"{value + 0.0:.7g}"


def vector(values: Iterable[float]) -> str:
    return f"({', '.join(map(number, values))})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    return ["  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)) for line in lines]


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [list(map(printable, line)) for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
