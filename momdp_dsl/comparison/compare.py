"""Run algorithms over specs, constants and seeds, and score them by what their policies are really worth."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.base import progress
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import check_writable
from momdp_dsl.base.options import described
from momdp_dsl.base.text import printable
from momdp_dsl.comparison.cluster import on_cluster
from momdp_dsl.comparison.comparison import FILES, Comparison, write_files
from momdp_dsl.comparison.contenders import AlgoLike, contenders_from
from momdp_dsl.comparison.plan import DEFAULT_SEEDS, Settings, check_size, plan
from momdp_dsl.comparison.problems import problems_from
from momdp_dsl.comparison.processes import on_this_machine
from momdp_dsl.comparison.store import FOLDER, Store
from momdp_dsl.comparison.summaries import tally
from momdp_dsl.comparison.sweeps import size, sweeps_from
from momdp_dsl.language.spec import Spec
from momdp_dsl.model.compiled import SpecLike, as_spec, each_spec
from momdp_dsl.planning.budget import CORES
from momdp_dsl.verification.settings import several
from momdp_dsl.verification.user_code import AgentLike


def compare(
    *specs: SpecLike | list[SpecLike],
    algo: AlgoLike | Iterable[AlgoLike] = (),
    agent: AgentLike | AlgoLike | Iterable[AgentLike | AlgoLike] = (),
    env: str | Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
    constants: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Comparison:
    """What `momdp compare` does, with its options as keywords. An algorithm may also be a dict of `algo` and options.

    An agent is a function as `md.verify` takes it, its "module:function", or a dict of `agent` and options.
    A bad spec or option raises MomdpError before anything runs. A run that fails is listed in `failures`.
    """
    constants = constants or {}
    places, envs = each_spec(specs), several(env)
    if not places and not envs:
        raise MomdpError("there is nothing to compare on", "give a spec, or --env with an environment's ID")
    shared = {name: value for name, value in options.items() if value is not None}
    if shared.get("rerun") is False:
        del shared["rerun"]
    own = {name: shared.pop(name) for name in Settings.model_fields if name in shared}
    settings = described(Settings, {"seeds": DEFAULT_SEEDS} | own)
    _check_scheduler(scheduler, settings)
    if settings.figures is not None and out is None:
        raise MomdpError("--figures needs a folder to write to", "give one with --out")
    loaded = [_loaded(place, constants) for place in places]
    sweeps = sweeps_from(sweep or {}, loaded, {*constants, *shared})
    contenders = contenders_from(several(algo), several(agent), shared, sweeps.options)
    check_size((len(loaded) + len(envs)) * size(sweeps.constants), contenders, settings)
    cases = plan(problems_from(loaded, envs, constants, sweeps.constants), contenders, shared, settings)

    store = _temporary_store() if out is None else _store_in(Path(out))
    # The ground truths go first: they may be the longest jobs, and would leave the other cores idle at the end.
    runs = {run.job.file_name: run.job for case in cases for run in case.runs}
    wanted = {case.truth.file_name: case.truth for case in cases} | runs
    missing = {name: job for name, job in wanted.items() if not store.has(job)}
    cores = settings.cores or CORES
    if missing:
        store.fill(list(missing.values()), runs, on_this_machine(cores) if scheduler is None else on_cluster(scheduler))

    progress.report("scoring the runs")
    with ThreadPoolExecutor(cores) as threads:
        tallies = list(threads.map(lambda case: tally(case, store, settings.target), cases))
    reused = sum(run.job.file_name not in missing for case in cases for run in case.runs)
    comparison = Comparison(tallies, store, list(sweeps.constants), settings.every is not None, settings.target, reused)
    if out is not None:
        progress.report("drawing the curves")
        write_files(comparison, Path(out), settings.figures)
    return comparison


def _check_scheduler(scheduler: object, settings: Settings) -> None:
    if not isinstance(scheduler, str | None):
        raise MomdpError("`scheduler` is an address, such as tcp://HOST:8786 or a client's `scheduler.address`")
    if scheduler is not None and settings.cores is not None:
        raise MomdpError("--cores is for this machine", "on a cluster, set it with `dask worker --nthreads N`")


def _loaded(place: SpecLike, constants: Mapping[str, Any]) -> Spec:
    if isinstance(place, str) and place.partition(":")[0] in ALGORITHMS and not os.path.isfile(place):
        raise MomdpError(printable(f"`{place}` is an algorithm, not a spec"), "name each algorithm with --algo")
    return as_spec(place, constants)


def _temporary_store() -> Store:
    folder = tempfile.mkdtemp(prefix="momdp-")
    store = Store(Path(folder))
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    return store


def _store_in(out: Path) -> Store:
    store = Store(out)
    if os.path.isfile(out):
        raise MomdpError(printable(f"cannot write to {out}: it is a file"), "give a folder's name")
    for name in FILES:
        if os.path.exists(out / name) and not os.path.isdir(store.folder):
            cause = f"{out / name} would be replaced, and with no {FOLDER} beside it, it may not be a comparison's"
            raise MomdpError(printable(cause), "give another folder, or delete that file")
        check_writable(out / name)
    check_writable(store.folder / "any.result")
    store.folder.mkdir(parents=True, exist_ok=True)
    return store
