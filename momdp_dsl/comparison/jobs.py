"""One run as plain data, which any machine can perform, and the result file that it becomes."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from itertools import count, islice
from pathlib import Path, PurePath
from typing import Any

from momdp_dsl.algorithms import LEARNERS, options_for
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.kernels.jit import clock
from momdp_dsl.model.compiled import CompiledSpec, compiled_text
from momdp_dsl.results.records import Result
from momdp_dsl.solving.runs import Run
from momdp_dsl.solving.solve import result_of
from momdp_dsl.storage import archive
from momdp_dsl.storage import results as stored_results
from momdp_dsl.verification.truth import SOLVERS, Truth

MOST_CHECKPOINTS = 10_000
SECTION = "compare"  # of a result file's header
_CHECKPOINT_FIELDS = ("steps", "episodes", "seconds", "front", "hypervolume", "utility", "evaluation")
_SHORT_SECONDS = 0.3

_warm: set[str] = set()  # the algorithms that this process has run


@dataclass(frozen=True, eq=False)
class Job:
    name: str  # the spec's
    text: str
    constants: dict[str, Any]
    algo: str
    options: dict[str, Any]  # all of them, so that a default and the same value given make one job
    every: int | None  # steps between checkpoints, if they are evenly spaced
    code: str

    @cached_property
    def file_name(self) -> str:
        """It changes with anything that could change the run."""
        inputs = _digest(self.text), self.constants, self.algo, self.options, self.every, self.code
        stem = re.sub(r"\W+", "_", PurePath(self.name).stem, flags=re.ASCII).strip("_")[:40] or "spec"
        seed = f"-seed{self.options['seed']}" if "seed" in self.options else ""
        return f"{stem}-{self.algo}{seed}-{_digest(json.dumps(inputs, sort_keys=True))}.result"

    def checkpoints(self) -> Iterator[int]:
        if self.every is not None:
            return islice(count(self.every, self.every), MOST_CHECKPOINTS)
        return (steps * 10**decade for decade in count() for steps in (100, 150, 200, 300, 500, 700))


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
    if job.algo not in _warm:
        # A process's first run also pays some 10 ms for first calls, which would swamp a short run's seconds.
        _warm.add(job.algo)
        began, file = clock(), _result_file(job)
        if clock() - began > _SHORT_SECONDS:
            return file
    return _result_file(job)


def _result_file(job: Job) -> bytes:
    options = options_for(job.algo, job.options)
    compiled, earlier, ranges = compiled_text(job.name, job.text, job.constants), [], None
    if job.algo in LEARNERS:
        run = Run(job.algo, compiled, options, job.checkpoints(), lambda result: earlier.append(_checkpoint(result)))
        result = result_of(run)
    else:
        compiled = CompiledSpec(compiled.spec)  # without a model yet, as a solver's seconds include building it
        result = result_of(Run(job.algo, compiled, options))
        ranges = Truth(compiled, job.options).ranges_around(result) if job.algo in SOLVERS else None
    last = _checkpoint(result)
    checkpoints = [*(each for each in earlier if each["steps"] < last["steps"]), last]
    section = {"checkpoints": checkpoints, "ranges": ranges, "json": json.dumps(result.to_json(), allow_nan=False)}
    file = io.BytesIO()
    archive.pack(file, stored_results.stored(result) | {SECTION: section})
    return file.getvalue()


def _checkpoint(result: Result) -> dict[str, Any]:
    return {name: getattr(result, name, None) for name in _CHECKPOINT_FIELDS}
