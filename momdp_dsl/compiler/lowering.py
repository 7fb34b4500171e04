"""Spec to Program. Both forms of the language become the same routines: the start, the guards, and one per action."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from momdp_dsl.compiler.assembler import Assembler
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.routines import ProgramRoutines
from momdp_dsl.compiler.table_routines import TableRoutines
from momdp_dsl.language.headroom import headroom
from momdp_dsl.language.meaning import Domain, StateVariable
from momdp_dsl.language.spec import Spec


@headroom()
def compile_spec(spec: Spec) -> Program:
    meaning = spec.meaning
    variables, actions = _variables(spec), _action_names(spec)
    domains = [variable.domain for variable in variables for _ in variable.initial]
    if meaning.horizon is not None or not domains:
        domains.append(Domain(0, meaning.horizon or 0))
    lows, highs = [domain.low for domain in domains], [domain.high for domain in domains]
    assembler = Assembler(lows, highs, len(spec.objectives), len(actions))
    routines = (TableRoutines if spec.table else ProgramRoutines)(assembler, spec, len(actions))
    routines.compile()
    return Program(
        spec=spec,
        name=spec.name,
        objectives=tuple(str(objective.name) for objective in spec.objectives),
        signs=np.array([1.0 if objective.sense == "maximize" else -1.0 for objective in spec.objectives]),
        discount=meaning.discount,
        horizon=meaning.horizon,
        actions=actions,
        observation_sizes=np.array([domain.size for domain in domains], np.int64),
        reference=None if meaning.reference is None else np.array(meaning.reference),
        expectations=meaning.expectations,
        utility_names=tuple(str(utility.name) for utility in spec.utilities),
        warnings=meaning.warnings,
        variables=variables,
        machine=assembler.finish(),
        families=tuple(routines.families),
        start_assignments=routines.start_assignments,
        branches=tuple(routines.branches.values()),
    )


def _variables(spec: Spec) -> tuple[StateVariable, ...]:
    if spec.table is None:
        return spec.meaning.variables
    states = Domain(0, len(spec.table.states) - 1, tuple(map(str, spec.table.states)))
    return (StateVariable("state", states, (0.0,), False, spec.table.span),)


def _action_names(spec: Spec) -> tuple[str, ...]:
    if spec.table is not None:
        return tuple(map(str, spec.table.actions))
    names = []
    for action, domains in zip(spec.actions, spec.meaning.parameters, strict=True):
        names += [_with_arguments(str(action.name), shown) for shown in product(*map(_shown, domains))]
    return tuple(names)


def _shown(domain: Domain) -> list[str]:
    return [domain.show(number) for number in range(domain.low, domain.high + 1)]


def _with_arguments(name: str, arguments: Sequence[str]) -> str:
    return f"{name}({', '.join(arguments)})" if arguments else name
