"""MO-CDQN: its accuracy over ten seeds, its speed beside MORL-Baselines' EUPG, and a model too large to enumerate.

Run `python -m benchmarks.cdqn [accuracy] [hard] [untuned] [large] [speed]`. The speed part needs the `bench` extra.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import momdp_dsl as md
from momdp_dsl.language.printing import show
from momdp_dsl.policies.accruing import AccruingPolicy

SEEDS = range(10)
NEW_SPECS = sorted((Path(__file__).parents[1] / "tests" / "learners" / "cdqn" / "specs").glob("*.momdp"))
SPECS = Path(__file__).with_name("specs")
EUPG_SECONDS = 300
# Upkeep is free up to a budget for each episode, and dear beyond it.
BUDGET_UTILITY = "output - 10 * max(upkeep - 8, 0)"


def shortfall(spec: Any, learned: Any) -> float:
    """As a share of the optimum."""
    return float(1 - learned.utility / md.solve(spec, "esr").utility)


def regret(spec: Any, learned: Any, utility: str | None = None) -> float:
    """As a share of the gap between the best policy and the worst."""
    utility = utility or show(spec.utilities[0].value)
    best, worst = (sign * md.solve(spec, "esr", utility=f"{sign} * ({utility})").utility for sign in (1, -1))
    return float((best - learned.utility) / (best - worst)) if best - worst > 1e-9 * abs(best) else 0.0


def total_variation(learned: Any, true: Any) -> float:
    """Between a learned distribution and the true one, projected multilinearly onto the atoms.

    That serves both supports: a true return that is an atom stays where it is.
    """
    (atoms, believed), (returns, probabilities) = learned, true
    shares = np.ones((len(returns), len(atoms)))
    for values, places in zip(returns.T, atoms.T, strict=True):
        knots = np.unique(places)
        shares *= np.array([np.interp(values, knots, knots == place) for place in places]).T
    projected = probabilities @ shares
    return float(np.abs(projected - believed).sum() + 1 - projected.sum()) / 2


class Case(NamedTuple):
    spec: str | Path
    loss: Callable[[Any, Any], float]
    target: float
    steps: int | None = None  # None for the default
    support: str = "seen"
    variation: float | None = None  # the target for `total_variation`

    @property
    def name(self) -> str:
        return f"{Path(self.spec).stem}-{self.support}-{self.steps or 'default'}"

    def run(self, seed: int) -> tuple[float, float, float]:
        """The loss, the total variation and the seconds."""
        spec = md.load(self.spec)
        learned = md.solve(spec, "cdqn", steps=self.steps, support=self.support, seed=seed)
        variation = total_variation(learned.estimated_distribution, learned.distribution) if self.variation else 0.0
        return self.loss(spec, learned), variation, learned.seconds

    def met_by(self, loss: float, variation: float) -> bool:
        return loss <= self.target and variation <= (self.variation or 0.0)


CASES = [
    *(
        Case(spec, shortfall, 1e-9, 2_500, support, 0.05)
        for spec in ("fair_lottery", "make_amends")
        for support in ("seen", "grid")
    ),
    Case("fruit_tree", shortfall, 1e-9, 10_000),
    Case("fishwood", shortfall, 0.02, 30_000),
    *(Case(spec, regret, 0.02) for spec in ("inventory", "orchard", *NEW_SPECS)),
]


def accuracy() -> None:
    print(
        "| Case | Loss | Target | Median | Worst seed | Worst total variation | Seeds that meet it | Median seconds |"
    )
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case, runs in [(case, pool.map(case.run, SEEDS)) for case in CASES]:
            losses, variations, seconds = zip(*runs, strict=True)
            variation = f"{max(variations):.3f}" if case.variation else ""
            print(
                f"| {case.name} | {case.loss.__name__} | {case.target:.0%} | {statistics.median(losses):.2%} "
                f"| {max(losses):.2%} | {variation} | {sum(map(case.met_by, losses, variations))} of {len(SEEDS)} "
                f"| {statistics.median(seconds):.1f} |",
                flush=True,
            )


class HardCase(NamedTuple):
    spec: str | Path
    target: float  # of the expected utility
    constants: dict[str, float] | None = None
    utility: str | None = None

    def run(self, seed: int) -> tuple[float, float, bool]:
        """The expected utility, the seconds, and whether the result has doubts."""
        learned = md.solve(self.spec, "cdqn", constants=self.constants, utility=self.utility, seed=seed)
        return learned.utility, learned.seconds, bool(learned.doubts)


HARD_CASES = [
    HardCase(SPECS / "rare.momdp", -17.501),
    HardCase(SPECS / "rare_grid.momdp", -150),
    HardCase(SPECS / "corridor.momdp", 36.33, {"n": 100}),
    HardCase(SPECS / "long_inventory.momdp", -555),
    HardCase(SPECS / "five.momdp", 9.2),
    HardCase(SPECS / "noisy.momdp", 14.3),
    HardCase("four_room", 9.7, {"discount": 0.99}, "squares + triangles + circles"),
]


def hard() -> None:
    print("| Case | Target | Median | Worst seed | Seeds that meet it | With doubts | Most seconds |")
    print("|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case, runs in [(case, pool.map(case.run, SEEDS)) for case in HARD_CASES]:
            utilities, seconds, doubted = zip(*runs, strict=True)
            print(
                f"| {Path(case.spec).stem} | {case.target:g} | {statistics.median(utilities):.5g} "
                f"| {min(utilities):.5g} | {sum(utility >= case.target for utility in utilities)} of {len(SEEDS)} "
                f"| {sum(doubted)} | {max(seconds):.0f} |",
                flush=True,
            )


# These utilities are linear, so one weighted solve gives the optimum.
UNTUNED = {
    "blood_bank": (1, 4),
    "campaign": (1, 1),
    "wards": (1, 1, 1, 1),
    "synthesis": (1, 1),
    "crossing": (1, 1),
    "heating": (1, 1),
}


def untuned() -> None:
    print("| Case | Optimum | Seed 0 | Doubts |\n|---|---|---|---|")
    for name, weights in UNTUNED.items():
        optimum, learned = md.solve(SPECS / f"{name}.momdp", weights=weights), md.solve(SPECS / f"{name}.momdp", "cdqn")
        print(f"| {name} | {optimum.value:.5g} | {learned.utility:.5g} | {len(learned.doubts)} |", flush=True)


class Rule(AccruingPolicy):
    """A function of observations, accrued rewards and masks as a policy for `spec`."""

    def __init__(self, spec: Any, rule: Callable[[Any, Any, Any], Any]) -> None:
        program = md.make_env(spec).unwrapped.program
        entries, actions, objectives = map(len, (program.observation_sizes, program.actions, program.objectives))
        super().__init__(discount=float(program.discount), entries=entries, actions=actions, objectives=objectives)
        self.rule = rule

    def choose(self, observations: Any, steps: Any, accrued: Any, masks: Any) -> Any:
        return self.rule(observations, accrued, masks)


def workshop_worths(steps: int | None = None) -> dict[str, tuple[float, float]]:
    """Monte Carlo means and their standard errors, with 20 machines."""
    spec, random = md.load("workshop", constants={"machines": 20, "horizon": 30}), np.random.default_rng(0)
    rules = {
        "never service": lambda _, __, masks: np.zeros(len(masks), np.int64),
        "random": lambda _, __, masks: (random.random(masks.shape) * masks).argmax(axis=1),
    }
    worths = {name: md.evaluate(spec, Rule(spec, rule), BUDGET_UTILITY) for name, rule in rules.items()}
    learned = md.solve(spec, "cdqn", utility=BUDGET_UTILITY, steps=steps)
    found = {name: (float(worth), float(worth.standard_error)) for name, worth in worths.items()}
    return found | {
        f"cdqn, {learned.steps:,} steps, {learned.seconds:.0f} s": (learned.utility, learned.standard_error)
    }


def large() -> None:
    print(f"| Policy on `workshop`, 20 machines, horizon 30 | `{BUDGET_UTILITY}` | Standard error |\n|---|---|---|")
    for name, (mean, error) in workshop_worths().items():
        print(f"| {name} | {mean:.2f} | {error:.2f} |")


def cdqn_race(seed: int, optimum: float) -> tuple[int, float, float]:
    """Steps, seconds and share of the optimum. The budget doubles until a run reaches 98%, and every run is counted."""
    steps, seconds = 2_500, 0.0
    while True:
        learned = md.solve("fishwood", "cdqn", steps=steps, seed=seed, device="cpu")
        seconds += learned.seconds
        if learned.utility >= 0.98 * optimum or seconds > EUPG_SECONDS:
            return steps, seconds, learned.utility / optimum
        steps *= 2


def eupg_race(seed: int, optimum: float) -> tuple[int, float, float]:
    """As `cdqn_race`, with the best share so far. EUPG is scored, untimed, by its likeliest action."""
    os.environ["WANDB_MODE"] = "disabled"
    import torch
    from morl_baselines.single_policy.esr.eupg import EUPG

    def meals(returns: Any, _: Any = None) -> Any:
        returns = torch.as_tensor(returns)
        return torch.minimum(returns[..., 0], returns[..., 1] // 2).squeeze()

    def likeliest(observations: Any, accrued: Any, _: Any) -> Any:
        with torch.no_grad():
            return agent.net.net(torch.tensor(np.hstack([observations, accrued])).float()).argmax(dim=1).numpy()

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    spec, env = md.load("fishwood"), md.make_env("fishwood")
    env.reset(seed=seed)
    agent = EUPG(env, scalarization=meals, gamma=1.0, log=False, device="cpu", seed=seed)
    seconds, share = 0.0, 0.0
    while share < 0.98 and seconds < EUPG_SECONDS:
        began = time.perf_counter()
        agent.train(200 * env.unwrapped.program.horizon)
        seconds += time.perf_counter() - began
        share = max(share, float(md.evaluate(spec, Rule(spec, likeliest), "meals")) / optimum)
    return agent.global_step, seconds, share


def speed() -> None:
    optimum = md.solve("fishwood", "esr").utility
    md.solve("fishwood", "cdqn", steps=100)  # imports torch, which EUPG is not timed for either
    print("| Learner on `fishwood` | Seed | Steps | Seconds | Share of the optimum |\n|---|---|---|---|---|")
    for name, race, seeds in (("cdqn", cdqn_race, SEEDS), ("EUPG", eupg_race, SEEDS[:1])):
        for seed in seeds:
            steps, seconds, share = race(seed, optimum)
            print(f"| {name} | {seed} | {steps:,} | {seconds:.1f} | {share:.1%} |", flush=True)


def main() -> None:
    parts = {"accuracy": accuracy, "hard": hard, "untuned": untuned, "large": large, "speed": speed}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()


if __name__ == "__main__":
    main()
