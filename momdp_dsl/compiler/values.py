"""What the compiler knows of a value that depends on the state. Constants stay plain Python values."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from momdp_dsl.language.evaluator import Value

_MOST_FIELDS = 64


@dataclass(frozen=True)
class Shape:
    """What some constants have in common. The kinds that have items are "a list" and "a string"."""

    kind: str
    length: int | None = None
    item: "Shape | None" = None
    fields: "tuple[Shape, ...] | None" = None  # per item, for short lists whose items differ, such as ("a", 1)

    def child(self, index: int | None = None) -> "Shape":
        if self.fields and index is not None and 0 <= index < len(self.fields):
            return self.fields[index]
        return self.item or CHARACTER

    def of_any_length(self) -> "Shape":
        return Shape(self.kind, None, self.item and self.item.of_any_length())


NUMBER, NOTHING, MIXED, CHARACTER = Shape("a number"), Shape("nothing"), Shape("mixed"), Shape("a string", 1)


def join(one: Shape, other: Shape) -> Shape:
    if one is other or other is NOTHING or one == other:
        return one
    if one is NOTHING:
        return other
    if not {one.kind, other.kind} <= {"a list", "a string"}:
        return MIXED
    length = one.length if one.length == other.length else None
    if one.kind == other.kind == "a string":
        return Shape("a string", length)
    fields = None
    if length and (one.fields or other.fields):
        fields = tuple(join(one.child(index), other.child(index)) for index in range(length))
    return Shape("a list", length, join(one.child(), other.child()), fields)


def list_shape(items: list[Shape]) -> Shape:
    differ = len(items) <= _MOST_FIELDS and any(item != items[0] for item in items)
    return Shape("a list", len(items), joined(items), tuple(items) if differ else None)


def joined(shapes: Iterable[Shape]) -> Shape:
    return reduce(join, shapes, NOTHING)


@dataclass(frozen=True, slots=True)
class Cell:
    """A number in memory. A mutable one can be assigned, so whoever keeps its value must copy it."""

    address: int
    mutable: bool = False


@dataclass(frozen=True, slots=True)
class Handle:
    """A cell that says which constant list or string is meant."""

    address: int
    shape: Shape
    mutable: bool = False


@dataclass(frozen=True, slots=True)
class Items:
    """A list of known length. If the items are numbers in consecutive cells, `first` is where those begin."""

    items: tuple[Value, ...]
    first: int | None = None


@dataclass(frozen=True, slots=True)
class Between:
    """The whole numbers from `low` to `high`."""

    low: Value
    high: Value


def is_constant(value: Value) -> bool:
    return not isinstance(value, Cell | Handle | Items | Between)


def known_length(sequence: Value) -> int | None:
    if isinstance(sequence, Items):
        return len(sequence.items)
    if isinstance(sequence, Handle):
        return sequence.shape.length
    return None if isinstance(sequence, Between) else len(sequence)


def cells(first: int, count: int, mutable: bool) -> Items:
    return Items(tuple(Cell(first + offset, mutable) for offset in range(count)), first)
