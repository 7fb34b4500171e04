"""Names and numbers as the cells of a spreadsheet, in both directions."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.base.spreadsheets import NEEDS_MARK, TEXT_MARK
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.printing import show_data

POINT, COMMA = ".", ","
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_FEWEST_ROUNDED_PLACES = 3  # with fewer, a slip of the hand is as likely as rounding
_PADDED_END = re.compile(r"\s'*\Z")
_LINE_BREAK = re.compile(r"\s*[\r\n]\s*")
_FRACTION = re.compile(r"([+-]?[0-9]+) ?/ ?([0-9]+)")
_NUMBERS = {
    mark: re.compile(
        rf"([+-]?)([0-9]*|[1-9][0-9]{{0,2}}([{grouping} '\u2019])[0-9]{{3}}(?:\3[0-9]{{3}})*)"
        rf"(?:[{mark}]([0-9]*))?(?:[eE]([+-]?[0-9]{{1,4}}))?( ?%)?"
    )
    for mark, grouping in ((POINT, COMMA), (COMMA, POINT))
}


def name_cells(names: Sequence[str]) -> list[str]:
    """Each name as a cell that stays text, and that `name_in` reads back exactly."""
    looks = [look_of(name) for name in names]
    counts = Counter(looks)
    cells = []
    for name, look in zip(names, looks, strict=True):
        if _PADDED_END.search(name):
            cells.append(TEXT_MARK + name + TEXT_MARK)
        else:
            needs_mark = not name or NEEDS_MARK.match(name) or CONTROL.search(name) or counts[look] > 1
            cells.append(TEXT_MARK + name if needs_mark else name)
    return cells


def name_in(cell: str) -> str:
    name = unicodedata.normalize("NFC", _LINE_BREAK.sub(" ", cell))
    if not name.startswith(TEXT_MARK):
        return name
    return name[1:-1] if _PADDED_END.search(name) else name[1:]


def look_of(name: str) -> str:
    """Equal for names that may be one name typed twice: they differ in case, width, spacing or what is invisible."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    plain = "".join(plain.split()).removesuffix(".0").rstrip(".")
    return plain if plain.isprintable() else "".join(filter(str.isprintable, plain))


def number_cells(numbers: Floats) -> NDArray[np.object_]:
    """The shortest texts that read back as the same floats, in an array of the same shape."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([show_data(number) for number in distinct.tolist()], object)[places]


def readings(cell: str) -> dict[str, float]:
    """The cell's finite value under each decimal mark with which it is a number."""
    text, values = _plain(cell), {}
    for mark, pattern in _NUMBERS.items():
        if (match := pattern.fullmatch(text)) and (match[2] or match[4]):
            sign, whole, grouping, decimals, exponent, percent = match.groups("")
            whole = whole.replace(grouping, "")
            values[mark] = float(f"{sign}0{whole}.{decimals}e{int(exponent or 0) - 2 * bool(percent)}")
    # NFKC would turn one and a half, written with the single sign for a half, into 11/2.
    if not values and (match := _FRACTION.fullmatch(text if len(cell) == 1 else cell)) and float(match[2]):
        values = dict.fromkeys(_NUMBERS, float(match[1]) / float(match[2]))
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def rounding(cell: str) -> float:
    """Half a unit in a probability's last printed place. Fractions and short decimals, such as 0.3, are exact."""
    if not (match := _NUMBERS[POINT].fullmatch(_plain(cell).replace(COMMA, POINT))):
        return 0.0
    *_, decimals, exponent, percent = match.groups("")
    places = len(decimals) - int(exponent or 0) + 2 * bool(percent)
    return 0.5 * 0.1**places if places >= _FEWEST_ROUNDED_PLACES else 0.0


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").replace("\N{FRACTION SLASH}", "/")
