"""One run as plain data, which any machine can perform, and the result file that it becomes."""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from importlib.resources import files
from itertools import count, islice
from pathlib import Path, PurePath
from typing import Any

from momdp_dsl.algorithms import LEARNERS, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import output_diverted
from momdp_dsl.comparison.agent_runs import AgentOptions, AgentRun, agent_runs
from momdp_dsl.comparison.modules import importable
from momdp_dsl.comparison.parcels import Parcel
from momdp_dsl.comparison.problems import declared_front, new_env, opened_env
from momdp_dsl.evaluation.outside import OutsideEnv
from momdp_dsl.evaluation.sampling import Source
from momdp_dsl.exchange.environments import make_env
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.compiled import CompiledSpec, compiled_text
from momdp_dsl.results.records import Result, reported_values
from momdp_dsl.solving.runs import Run
from momdp_dsl.solving.solve import result_of
from momdp_dsl.storage import archive
from momdp_dsl.storage import results as stored_results
from momdp_dsl.verification.agents import MOST_CHECKPOINTS, Task
from momdp_dsl.verification.truth import SOLVERS, Truth
from momdp_dsl.verification.user_code import seeded_globally

SECTION = "compare"  # of a result file's header
_CHECKPOINT_FIELDS = ("steps", "episodes", "seconds", "front", "hypervolume", "utility", "evaluation")
_SHORT_SECONDS = 0.3

_warm: set[str] = set()  # the algorithms that this process has run


@dataclass(frozen=True, eq=False)
class Job:
    name: str  # the spec's, or the environment's ID
    text: str
    constants: dict[str, Any]
    algo: str
    options: dict[str, Any]  # all of them, so that a default and the same value given make one job
    every: int | None  # steps between checkpoints, if they are evenly spaced
    code: str
    agent: Parcel | None = None  # then `algo` is its name
    env: Parcel | None = None

    @cached_property
    def file_name(self) -> str:
        """It changes with anything that could change the run."""
        parcels = [parcel.digest for parcel in self.parcels]
        inputs = _digest(self.text), self.constants, self.algo, self.options, self.every, self.code, parcels
        stem = f"{file_stem(PurePath(self.name).stem)[:40] or 'spec'}-{file_stem(self.algo)[:40]}"
        seed = f"-seed{self.options['seed']}" if "seed" in self.options else ""
        suffix = "result" if self.has_policies else "scores"
        return f"{stem}{seed}-{_digest(json.dumps(inputs, sort_keys=True))}.{suffix}"

    @property
    def parcels(self) -> list[Parcel]:
        return [parcel for parcel in (self.agent, self.env) if parcel]

    @property
    def has_policies(self) -> bool:
        """Not so an agent's run, or an environment's own front."""
        return self.agent is None and (self.env is None or self.algo in LEARNERS)

    def checkpoints(self) -> Iterator[int]:
        if self.every is not None:
            return islice(count(self.every, self.every), MOST_CHECKPOINTS)
        return (steps * 10**decade for decade in count() for steps in (100, 150, 200, 300, 500, 700))


def file_stem(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text, flags=re.ASCII).strip("_.-")


@lru_cache(16)
def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


@cache
def this_code() -> str:
    """A digest of the modules and the grammar, as a version number does not change with every edit.

    It is the same for a clone and a wheel. Only a wheel has the data folders inside the package, and only a clone has
    editors' copies or Windows line ends.
    """
    package, sources = Path(__file__).parents[1], {"": (files("momdp_dsl.grammars") / "momdp.lark").read_text("utf-8")}
    for path in package.rglob("*.py"):
        names = path.relative_to(package).with_suffix("").parts
        if names[0] not in ("grammars", "specs") and all(map(str.isidentifier, names)):
            sources[".".join(names)] = path.read_text("utf-8")
    return _digest(json.dumps(sources, sort_keys=True))


def perform(job: Job) -> bytes:
    """A result file with one more section: the true worth at each checkpoint, and the result as JSON."""
    if job.code != this_code():
        raise MomdpError("the worker has another version of momdp", "install this one there, and restart the worker")
    if job.parcels:
        modules = {name: module for parcel in job.parcels for name, module in parcel.modules.items()}
        with importable(modules), output_diverted():
            return _file_of(job)
    if job.algo not in _warm:
        # A process's first run also pays some 10 ms for first calls, which would swamp a short run's seconds.
        _warm.add(job.algo)
        began, file = clock(), _file_of(job)
        if clock() - began > _SHORT_SECONDS:
            return file
    return _file_of(job)


def _file_of(job: Job) -> bytes:
    compiled, file = compiled_text(job.name, job.text, job.constants), io.BytesIO()
    if job.env is None:
        archive.pack(file, _content(job, compiled))
    else:
        with seeded_globally(job.options.get("seed", 0)), opened_env(job.env, compiled.program.discount) as outside:
            archive.pack(file, _content(job, outside))
    return file.getvalue()


def _content(job: Job, source: Source) -> dict[str, Any]:
    if job.agent is not None:
        return _of_agent(job, job.agent, source)
    if job.algo in LEARNERS:
        return _of_learner(job, source)
    return _of_environment(job, source) if isinstance(source, OutsideEnv) else _of_solver(job, source)


def _of_agent(job: Job, agent: Parcel, source: Source) -> dict[str, Any]:
    options = AgentOptions(**job.options)
    make = partial(make_env, source.program.spec) if job.env is None else partial(new_env, job.env)
    task = Task(source, make, options.utility, options.seed, options.steps, options.time_limit)
    *earlier, last = agent_runs(job.algo, agent, task, job.checkpoints() if options.rerun else ())
    return {"fields": reported_values(last)} | _section(last, list(map(_checkpoint, earlier)))


def _of_learner(job: Job, source: Source) -> dict[str, Any]:
    options, earlier = options_for(job.algo, job.options), []
    run = Run(job.algo, source, options, job.checkpoints(), lambda result: earlier.append(_checkpoint(result)))
    result = result_of(run)
    return stored_results.stored(result) | _section(result, earlier)


def _of_solver(job: Job, compiled: CompiledSpec) -> dict[str, Any]:
    compiled = CompiledSpec(compiled.spec)  # without a model yet, as a solver's seconds include building it
    result = result_of(Run(job.algo, compiled, options_for(job.algo, job.options)))
    ranges = Truth(compiled, job.options).ranges_around(result) if job.algo in SOLVERS else None
    return stored_results.stored(result) | _section(result, [], ranges)


def _of_environment(job: Job, outside: OutsideEnv) -> dict[str, Any]:
    """Its own word stands in for the solver of the ground truth."""
    if job.algo == "esr":
        raise MomdpError("an environment does not tell the best expected utility")
    section = {"checkpoints": [{"front": declared_front(outside)}], "ranges": None, "json": "null"}
    return {"fields": {"reference": None}, SECTION: section}


def _section(
    result: Result | AgentRun, earlier: Sequence[dict[str, Any]], ranges: Floats | None = None
) -> dict[str, Any]:
    last = _checkpoint(result)
    checkpoints = [*(each for each in earlier if each["steps"] < last["steps"]), last]
    as_json = json.dumps(result.to_json(), allow_nan=False)
    return {SECTION: {"checkpoints": checkpoints, "ranges": ranges, "json": as_json}}


def _checkpoint(result: Result | AgentRun) -> dict[str, Any]:
    return {name: getattr(result, name, None) for name in _CHECKPOINT_FIELDS}
