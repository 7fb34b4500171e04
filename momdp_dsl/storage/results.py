"""A result as the content of its file, and back. The file names kinds by the tags here, never by Python names."""

from collections.abc import Callable
from types import UnionType
from typing import Any, Union, get_args, get_origin

import numpy as np

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Options
from momdp_dsl.compiler.utility import compile_utility
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import compiled_text, program_of_objectives
from momdp_dsl.policies.stored import Parts, require, stored_policies
from momdp_dsl.results import records
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.records import Result, reported_fields, reported_values
from momdp_dsl.storage.policies import restored_policies

KINDS: dict[str, type[Result]] = {
    "front": records.FrontResult,
    "convex": records.ConvexResult,
    "optimum": records.OptimumResult,
    "learned front": records.LearnedFrontResult,
    "utility": records.UtilityResult,
    "learned utility": records.LearnedUtilityResult,
}
_PER_POINT = ("front", "estimates", "standard_error")
_PER_OBJECTIVE = ("epsilon", "reference", "mean", "weights")
_CURVE_COLUMNS = 3


def stored(result: Result) -> dict[str, Any]:
    kind = next((tag for tag, record in KINDS.items() if type(result) is record), None)
    if kind is None:
        raise MomdpError(f"a result file cannot hold a {type(result).__name__}")
    spec = result.spec
    return {
        "kind": kind,
        "spec": spec and {"name": spec.name, "text": spec.source, "constants": spec.overrides},
        "options": result.options.model_dump(mode="json"),
        "fields": {name: _stored_value(value) for name, value in reported_values(result).items()},
        "policies": stored_policies(result.policies),
    }


def _stored_value(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return {"rows": np.concatenate(value), "counts": np.array([len(part) for part in value])}
    return reported_values(value) if isinstance(value, Distribution) else value


def restored(content: dict[str, Any], options_of: Callable[[str, dict[str, Any]], Options]) -> Result:
    require(content["kind"] in KINDS, "it is of no known kind")
    record, given, source = KINDS[content["kind"]], content["fields"], content["spec"]
    annotations = reported_fields(record)
    values = {name: _restored_value(name, value, annotations[name]) for name, value in given.items()}
    objectives, senses = values["objectives"], values["senses"]
    require(len(senses) == len(objectives) > 0 and set(senses) <= {"maximize", "minimize"}, "bad `senses`")

    spec = program = None
    if source is not None:
        try:
            name = _restored_value("name", source["name"], str)
            program = compiled_text(name, source["text"], source["constants"]).program
        except MomdpError as problem:
            raise ValueError(f"its spec does not load ({str(problem).splitlines()[0]})") from None
        spec = program.spec
        declared = [(objective.name, objective.sense) for objective in spec.objectives]
        require(declared == list(zip(objectives, senses, strict=True)), "its objectives are not the spec's")
    parts = Parts(
        content["policies"],
        len(objectives),
        program.observation_sizes if program else None,
        len(program.actions) if program else None,
        lambda: compile_utility(program or program_of_objectives(objectives, senses), values["utility_name"]),
        restored_policies,
    )
    policies = restored_policies(parts)
    require(len(policies) == len(values.get("front", [0])), "it has not one policy for each point")
    require(record is not records.OptimumResult or len(policies) == 1, "an optimum is one point")
    _check_shapes(values, len(policies), len(objectives))
    return record(**values, policies=policies, spec=spec, options=options_of(values["algo"], content["options"]))


def _restored_value(name: str, value: Any, annotation: Any) -> Any:
    """The value, if it is one that the field's annotation allows."""
    for kind in get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,):
        if kind is Distribution and isinstance(value, dict):
            fields = reported_fields(Distribution)
            return Distribution(**{key: _restored_value(name, item, fields[key]) for key, item in value.items()})
        if get_origin(kind) is list and isinstance(value, dict | list):
            items = _split(name, **value) if isinstance(value, dict) else value
            return [_restored_value(name, item, get_args(kind)[0]) for item in items]
        if kind == Floats and isinstance(value, np.ndarray):
            return value.astype(np.float64, copy=False)
        if type(value) is (kind or type(None)) or (kind is float and type(value) is int):
            return value
    raise ValueError(f"bad `{name}`")


def _split(name: str, rows: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    require(counts.ndim == 1 and (counts > 0).all() and counts.sum() == len(rows), f"bad `{name}`")
    return np.split(rows, counts.cumsum()[:-1])


def _check_shapes(values: dict[str, Any], points: int, objectives: int) -> None:
    fits: object
    for name, value in values.items():
        if isinstance(value, Distribution):
            fits = value.probabilities.ndim == 1 and value.returns.shape == (len(value.probabilities), objectives)
        elif name == "weights" and isinstance(value, list):
            fits = len(value) == points and all(part.shape[1:] == (objectives,) for part in value)
        elif not isinstance(value, np.ndarray):
            continue
        elif name in _PER_POINT:
            fits = value.shape == (points, objectives) and (name != "front" or np.isfinite(value).all())
        elif name in _PER_OBJECTIVE:
            fits = value.shape == (objectives,) and np.isfinite(value).all()
        else:
            fits = value.shape[1:] == (_CURVE_COLUMNS if name == "curve" else objectives,)
        require(fits, f"bad `{name}`")
