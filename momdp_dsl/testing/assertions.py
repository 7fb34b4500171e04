"""Assertions whose messages name the points at fault."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.language.meaning import DEFAULT_WITHIN
from momdp_dsl.language.printing import dumps
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec
from momdp_dsl.planning.goal import rounding_of
from momdp_dsl.results.records import FrontResult
from momdp_dsl.verification.expectations import compare_fronts
from momdp_dsl.verification.plan import Planned, plan, why_nothing
from momdp_dsl.verification.report import Report
from momdp_dsl.verification.settings import UNSAVED, is_unsaved, settings_from
from momdp_dsl.verification.truth import Optimum
from momdp_dsl.verification.user_code import AgentLike


def assert_front_close(
    found: ArrayLike | FrontResult, expected: ArrayLike | FrontResult, *, within: ArrayLike = DEFAULT_WITHIN
) -> None:
    """Each point of either front is within `within` of one of the other, in every objective. Order does not matter."""
    __tracebackhide__ = True
    found, expected = _points(found), _points(expected)
    width = max(found.shape[1], expected.shape[1])
    if len(found) and len(expected) and found.shape[1] != expected.shape[1]:
        raise AssertionError(f"found points with {found.shape[1]} objectives, but expected {expected.shape[1]}")
    margin = np.asarray(within, float)
    if margin.shape not in ((), (width,)) or not (margin >= 0).all():
        raise MomdpError(f"`within` is {within!r}", "give a number that is not negative, or one for each objective")
    found, expected = found.reshape(-1, width), expected.reshape(-1, width)
    reference = Optimum(expected, np.zeros(width), np.ones(width), rounding_of(expected))
    check = compare_fronts(found, reference, margin)
    if check.is_failure:
        raise AssertionError(f"the fronts differ by more than {margin.tolist()}\n{check}")


def assert_learns(
    learner: AgentLike, spec: SpecLike, *, constants: Mapping[str, Any] | None = None, **options: Any
) -> Report:
    """The learner passes `momdp verify` on the spec. It is an algorithm's name, a function, or "module:function".

    The options are those of `md.verify`, such as `steps`, `seeds`, `tolerance` and `utility`.
    """
    __tracebackhide__ = True
    is_ours = isinstance(learner, str) and (learner in ALGORITHMS or ":" not in learner)
    options["algo" if is_ours else "agent"] = learner
    settings, spec = settings_from(**options), as_spec(spec, constants)
    return _assert_all(spec, list(plan(CompiledSpec(spec), settings, expectations=False)), "it has no utility to learn")


def assert_expectations(spec: SpecLike, **options: Any) -> Report:
    """The spec has `expect` lines, and all of them hold. The options are the solvers', such as `epsilon`."""
    __tracebackhide__ = True
    settings, spec = settings_from(**options), as_spec(spec)
    return _assert_all(spec, list(plan(CompiledSpec(spec), settings)), why_nothing(spec, settings))


def _assert_all(spec: Spec, planned: list[Planned], if_empty: str) -> Report:
    __tracebackhide__ = True
    if not planned:
        raise AssertionError(f"nothing was checked in {spec.name}: {if_empty}")
    report = Report([each.run() for each in planned])
    if failures := [str(check) for check in report.checks if check.is_failure]:
        listing = [f"\n# {UNSAVED}\n{dumps(spec)}"] if is_unsaved(spec) else []
        raise AssertionError("\n".join(failures + listing))
    return report


def _points(front: Any) -> Floats:
    __tracebackhide__ = True
    given = front.front if isinstance(front, FrontResult) else front
    try:
        points = np.array(list(given), float)
    except (TypeError, ValueError):
        points = np.full(1, np.nan)
    if not len(points):
        return np.zeros((0, 1))
    if points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise AssertionError(f"a front is a list of finite vectors of one length, not {given!r:.200}")
    return points
