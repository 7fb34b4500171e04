"""What to verify beyond the `expect` lines, and the command that asks for it again."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from momdp_dsl.algorithms import LEARNERS, algorithm_named, options_for
from momdp_dsl.base.errors import MomdpError, flag
from momdp_dsl.base.options import Options, Share, described
from momdp_dsl.base.tables import is_csv
from momdp_dsl.language.printing import show_data
from momdp_dsl.language.spec import Spec
from momdp_dsl.verification.truth import SOLVERS, taken_by
from momdp_dsl.verification.user_code import Agent, AgentLike, agent_from, require_steps

DEFAULT_TOLERANCE = 0.02
# A spec that came from no file has to be saved before a command can name it.
UNSAVED = "failing.momdp"


class Seeds(Options):
    seed: int = Field(0, ge=0, description="a whole number from 0")
    seeds: int = Field(1, ge=1, le=100_000, description="how many seeds to run, from --seed on")

    @property
    def each_seed(self) -> range:
        return range(self.seed, self.seed + self.seeds)


class Grading(Seeds):
    steps: int | None = Field(None, ge=1, description="a whole number from 1")
    tolerance: Share = DEFAULT_TOLERANCE
    within: float = Field(0, ge=0, description="a number that is not negative")


@dataclass(frozen=True)
class Settings:
    learners: list[str | Agent]  # a name is one of ours
    grading: Grading
    options: dict[str, Any]  # each goes to every learner and solver that has it

    @property
    def seeds(self) -> range:
        return self.grading.each_seed

    def options_of(self, algo: str, **more: Any) -> Options:
        return options_for(algo, taken_by(algo, self.options | {"steps": self.grading.steps} | more))

    def command(self, spec: Spec, learner: str | Agent | None = None, **more: Any) -> str | None:
        """The shell command that checks the spec's `expect` lines and this one learner, if a command can name it."""
        if isinstance(learner, Agent) and not learner.is_importable:
            return None
        flags = {name: value for algo in SOLVERS for name, value in taken_by(algo, self.options).items()}
        if learner is not None:
            if isinstance(learner, Agent):
                own = {"agent": learner.name}
            else:
                own = {"algo": learner, **taken_by(learner, self.options)}
            graded = self.grading.model_dump(exclude={"seed", "seeds"}, exclude_defaults=True)
            flags = own | graded | flags | more
        path = UNSAVED if is_unsaved(spec) else spec.name
        words = ["momdp", "verify", f"./{path}" if path.startswith("-") else path]
        for name, value in spec.overrides.items():
            words += ["--set", f"{name}={'none' if value is None else show_data(value)}"]
        for name, value in flags.items():
            if value is not None:
                text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
                words += [flag(name), text]
        return " ".join(map(_quoted, words))


def settings_from(
    algo: str | Iterable[str] | None = None, agent: AgentLike | Iterable[AgentLike] | None = None, **given: Any
) -> Settings:
    """Refuses bad settings now, before anything is solved. Those that are None stay at their defaults."""
    given = {name: value for name, value in given.items() if value is not None}
    algos = list(dict.fromkeys(several(algo)))
    for name in algos:
        if algorithm_named(name) and name not in LEARNERS:
            raise MomdpError(f"{name} is a solver, and the ground truth", f"grade {' or '.join(LEARNERS)}")
    grading = described(Grading, {name: value for name, value in given.items() if name in Grading.model_fields})
    options = {name: value for name, value in given.items() if name not in Grading.model_fields}
    running = [*algos, *SOLVERS]
    for name in options.keys() - {name for each in running for name in taken_by(each, options)}:
        options_for(running[0], {name: options[name]})  # refuses, and says whose option it is
    settings = Settings([*algos, *map(agent_from, several(agent))], grading, options)
    for name in running:
        settings.options_of(name)
    _refuse_misfits(settings)
    return settings


def _refuse_misfits(settings: Settings) -> None:
    agents = [learner for learner in settings.learners if isinstance(learner, Agent)]
    if not settings.learners and settings.grading.model_fields_set:
        idle = min(settings.grading.model_fields_set)
        raise MomdpError(f"{flag(idle)} is for grading a learner", "name one with --algo or --agent")
    takers = [
        name for name in settings.learners if isinstance(name, str) and "utility" in taken_by(name, settings.options)
    ]
    if "utility" in settings.options and not (agents or takers):
        raise MomdpError("--utility is for grading a learner of utilities", "name one with --algo or --agent")
    for agent in agents:
        require_steps(agent, settings.grading.steps)


def is_unsaved(spec: Spec) -> bool:
    """It came from Python, or from a table that was imported to no file."""
    return spec.name in ("<text>", "<python>", "<arrays>") or is_csv(spec.name)


def several(given: Any) -> list[Any]:
    """An option that can be repeated may be given one value, or none."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    return (
        "$'" + "".join(chr(byte) if bytes([byte]).isalnum() else f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
    )
