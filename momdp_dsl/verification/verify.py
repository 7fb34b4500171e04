"""Check specs' `expect` lines, and grade learners against the ground truth."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.language.loading import SUFFIX
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import CompiledSpec, SpecLike, as_spec, each_spec
from momdp_dsl.verification.junit import begin_junit, write_junit
from momdp_dsl.verification.plan import plan, why_nothing
from momdp_dsl.verification.report import Check, Report
from momdp_dsl.verification.settings import Settings, settings_from
from momdp_dsl.verification.user_code import AgentLike


def verify(
    *specs: SpecLike | list[SpecLike],
    algo: str | Iterable[str] | None = None,
    agent: AgentLike | Iterable[AgentLike] | None = None,
    constants: Mapping[str, Any] | None = None,
    junit: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Report:
    """What `momdp verify` reports, for specs, paths, bundled names or folders. The report is true if it passed.

    The options are the command's, with `_` for `-`; an agent may be the function itself. Bad options raise MomdpError,
    while a bad spec becomes a check whose verdict is "error".
    """
    constants = constants or {}
    places = each_spec(specs)
    if junit is not None:
        begin_junit(junit)
    report = Report(list(run_checks(places, settings_from(algo, agent, **options), constants)))
    if junit is not None:
        write_junit(report, junit)
    return report


def run_checks(places: Iterable[SpecLike], settings: Settings, constants: Mapping[str, Any]) -> Iterator[Check]:
    for place in places:
        if not (isinstance(place, str | os.PathLike) and os.path.isdir(place)):
            yield from _checks_of(place, settings, constants)
        elif files := sorted(_specs_under(place)):
            yield from run_checks(files, settings, constants)
        else:
            yield Check(spec=os.fspath(place), verdict="error", summary=f"this folder has no {SUFFIX} file")


def _specs_under(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Hidden folders and virtual environments hold other people's specs."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and not Path(parent, name, "pyvenv.cfg").exists()]
        yield from (Path(parent, name) for name in files if name.endswith(SUFFIX) and name[0] != ".")


def _checks_of(place: SpecLike, settings: Settings, constants: Mapping[str, Any]) -> Iterator[Check]:
    name = place.name if isinstance(place, Spec) else str(place)
    try:
        compiled = CompiledSpec(as_spec(place, constants))
        planned = list(plan(compiled, settings))
        # A spec that cannot run is refused once, even if it has nothing to check. Only a check needs a large model.
        _ = compiled.model if planned else compiled.model_if_small
    except MomdpError as problem:
        yield Check(spec=name, verdict="error", summary=str(problem))
        return
    if not planned:
        yield Check(spec=name, verdict="skipped", summary=why_nothing(compiled.spec, settings))
    yield from (each.run() for each in planned)
