"""Where a learner takes its steps, and where its policies are scored afterwards."""

from abc import ABC, abstractmethod
from typing import Any

from momdp_dsl.base.options import Options
from momdp_dsl.compiler.program import Program
from momdp_dsl.envs.world import World, world_of_program
from momdp_dsl.evaluation import evaluate
from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.model.compiled import CompiledSpec, Timing, common_fields
from momdp_dsl.policies.accruing import AccruingPolicy
from momdp_dsl.policies.controller import Controllers
from momdp_dsl.policies.policy import Policies
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.learned import LearnedFront
from momdp_dsl.results.learned_policy import LearnedPolicy


class Arena(ABC):
    """Returns are in maximised signs."""

    program: Program  # for the objectives, the discount and the utilities

    @abstractmethod
    def world(self, seed: int, *, real: bool) -> World:
        """`real` says that the learner can take observations which are not whole numbers."""

    @abstractmethod
    def controller_returns(self, controllers: Controllers) -> tuple[Floats, Floats | None]:
        """Each policy's expected return, NaN if it may never end, and standard errors unless they are exact."""

    @abstractmethod
    def returns_of(self, policy: AccruingPolicy) -> Distribution:
        """Raises Unending."""

    @abstractmethod
    def fields(self, algo: str, options: Options, seconds: float, stopped: str | None) -> dict[str, Any]:
        """What every result says about its run."""

    def for_users(self, policies: Policies) -> Policies:
        """Policies learned in the world, as ones that act in the environment."""
        return policies


class _SpecArena(Arena):
    def __init__(self, compiled: CompiledSpec) -> None:
        self.compiled, self.program = compiled, compiled.program
        self.model = compiled.model_if_small  # now, so that a fault in the spec does not cost a long run

    def world(self, seed: int, *, real: bool) -> World:
        return world_of_program(self.program, seed)

    def controller_returns(self, controllers: Controllers) -> tuple[Floats, Floats | None]:
        return evaluate.controller_returns(self.compiled, controllers, controllers.roots)

    def returns_of(self, policy: AccruingPolicy) -> Distribution:
        return evaluate.returns_of(self.compiled, policy)

    def fields(self, algo: str, options: Options, seconds: float, stopped: str | None) -> dict[str, Any]:
        return common_fields(algo, self.compiled, self.model, options, Timing(seconds), stopped)


def as_arena(compiled: CompiledSpec | Arena) -> Arena:
    return compiled if isinstance(compiled, Arena) else _SpecArena(compiled)


def learner_fields(learned: LearnedFront | LearnedPolicy, *, sampled: bool) -> dict[str, Any]:
    """What every learner's result says. `sampled` tells how its worth was found."""
    run = {"steps": learned.steps, "episodes": learned.episodes, "seed": learned.seed}
    return run | {"exact": False, "epsilon": None, "evaluation": "monte carlo" if sampled else "exact"}
