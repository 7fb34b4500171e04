"""What is swept: the specs' constants, which make cases, and the algorithms' options, which make contenders."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.limits import Limit
from momdp_dsl.base.text import printable
from momdp_dsl.language.loading import with_constants
from momdp_dsl.language.printing import show_data
from momdp_dsl.language.spec import Spec

RUNS = Limit("MOMDP_MAX_RUNS", 100_000, "runs")

Values = dict[str, list[Any]]


class Sweeps(NamedTuple):
    constants: Values
    options: Values


def sweeps_from(given: Mapping[str, Iterable[Any]], specs: Sequence[Spec], fixed: Iterable[str]) -> Sweeps:
    """A name is an option only if no spec has such a constant. `fixed` are the names that were given one value."""
    example = "such as {'slip': [0, 0.1]}"
    if not isinstance(given, Mapping):
        raise MomdpError(f"a sweep is a dict, {example}, not {type(given).__name__}")
    constants = {constant.name for spec in specs for constant in spec.constants}
    options = {name for algorithm in ALGORITHMS.values() for name in algorithm.options.model_fields}
    sweeps = Sweeps({}, {})
    for name, listed in given.items():
        values = list(listed) if isinstance(listed, Iterable) and not isinstance(listed, str) else []
        if not values:
            raise MomdpError(printable(f"the sweep of `{name}` needs a list of values, {example}"))
        option = str(name).replace("-", "_")
        kind, key = (
            (sweeps.options, option) if option in options and name not in constants else (sweeps.constants, name)
        )
        if key in fixed:
            raise MomdpError(printable(f"`{name}` is both set and swept"), "leave one of them out")
        kind[key] = values
    if (count := size(sweeps.constants) * size(sweeps.options)) > RUNS.value:
        raise RUNS.error(f"a sweep of {count:,} combinations")
    return sweeps


def size(values: Values) -> int:
    return math.prod(map(len, values.values()))


def combinations(values: Values) -> Iterator[dict[str, Any]]:
    return (dict(zip(values, combination, strict=True)) for combination in product(*values.values()))


def variants(specs: Sequence[Spec], values: Values) -> Iterator[tuple[str, Spec]]:
    """Each spec under each combination of values, once. Specs with one name and different texts get numbers."""
    texts: dict[str, list[str]] = {}
    seen = set()
    for base in specs:
        namesakes = texts.setdefault(base.name, [])
        namesakes += [] if base.source in namesakes else [base.source]
        number = namesakes.index(base.source)
        name = f"{base.name} ({number + 1})" if number else base.name
        for combination in combinations(values):
            spec = with_constants(base, combination)
            if (identity := (name, repr(spec.overrides))) not in seen:
                seen.add(identity)
                yield name, spec


def shown(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return show_data(value) if isinstance(value, bool | float | tuple) else "none" if value is None else str(value)
