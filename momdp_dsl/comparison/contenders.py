"""What is compared: each algorithm with its own options, and the options that all share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from momdp_dsl.algorithms import ALGORITHMS, algorithm_named, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import printable
from momdp_dsl.comparison.sweeps import Values, combinations, shown
from momdp_dsl.verification.truth import SOLVERS, taken_by

AlgoLike = str | Mapping[str, Any]

_EXAMPLE = "pq:update=stamps,step-size=0.2"
# A value can have commas of its own, as in `epsilon=0.1,2` and `utility=min(a, b)`.
_BEFORE_OPTION = re.compile(r"[,\s]+(?=[a-z][\w-]*=(?!=))")


class Contender(NamedTuple):
    label: str
    algo: str
    options: dict[str, Any]


def contenders_from(algos: Iterable[AlgoLike], shared: Mapping[str, Any], swept: Values) -> list[Contender]:
    """A shared or swept option goes to each algorithm that has a use for it, unless that has its own."""
    by_label: dict[str, Contender] = {}
    used = {"steps", *(name for solver in SOLVERS for name in taken_by(solver, shared))} - {"utility", *swept}
    for given in algos:
        label, algo, own = _contender(given)
        if "seed" in own or "seed" in swept:
            raise MomdpError("every algorithm has the same seeds", "use --seed and --seeds")
        for values in combinations({name: each for name, each in taken_by(algo, swept).items() if name not in own}):
            options = taken_by(algo, shared) | values | own
            idle = options_for(algo, options).idle()  # which also refuses now what every run would
            for name in idle.keys() & own.keys():
                raise MomdpError(printable(f"in `{label}`, {idle[name]}"))
            options = {name: value for name, value in options.items() if name not in idle}
            used |= options.keys() - own.keys()
            contender = Contender(
                _labelled(label, {name: values[name] for name in values if name in options}), algo, options
            )
            if by_label.setdefault(contender.label, contender) != contender:
                raise MomdpError(printable(f"two algorithms have the label `{label}`"), "give each its own")
    if not by_label:
        raise MomdpError("there is nothing to compare", f"give --algo with some of {', '.join(ALGORITHMS)}")
    for name in sorted({*shared, *swept} - used):
        _refuse_unused(name, shared[name] if name in shared else swept[name][0], list(by_label.values()))
    return list(by_label.values())


def _refuse_unused(name: str, value: Any, contenders: Sequence[Contender]) -> None:
    takers = [contender for contender in contenders if taken_by(contender.algo, {name: value})]
    _, algo, options = (takers or contenders)[0]
    idle = options_for(algo, options | {name: value}).idle()  # refuses, and says whose option it is
    cause = idle.get(name, f"each algorithm that has `{name}` sets its own")
    raise MomdpError(f"no algorithm here would use `{name}`: {cause}")


def _contender(given: AlgoLike) -> Contender:
    if isinstance(given, str):
        algo, options = _parsed(given)
    elif isinstance(given, Mapping) and "algo" in given:
        options = dict(given)
        algo = options.pop("algo")
    else:
        example = '"pq", or a dict such as {"algo": "pq", "update": "stamps"}'
        raise MomdpError(f"an algorithm is a name such as {example}, not {given!r:.60}")
    algorithm_named(algo)
    label = options.pop("label", None)
    return Contender(str(label or _labelled(algo, options)), algo, options)


def _labelled(label: str, options: Mapping[str, Any]) -> str:
    for name, value in options.items():
        label += f"{',' if ':' in label else ':'}{name.replace('_', '-')}={shown(value)}"
    return label


def _parsed(text: str) -> tuple[str, dict[str, Any]]:
    algo, _, rest = text.partition(":")
    if re.search(r"[\s,=]", algo.strip()):
        fix = f"give each apart with --algo, and put options after a colon, as in {_EXAMPLE}"
        raise MomdpError(printable(f"`{algo}` is not one algorithm's name"), fix)
    options = {}
    for setting in filter(None, _BEFORE_OPTION.split(rest.strip(" ,"))):
        name, equals, value = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or name in options:
            cause = f"in `{text}`, " + (f"`{name}` is set twice" if equals else f"`{setting}` has no value")
            raise MomdpError(printable(cause), f"give each option once, as in {_EXAMPLE}")
        options[name] = value.strip()
    return algo.strip(), options
