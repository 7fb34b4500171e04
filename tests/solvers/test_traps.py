"""Small specs on which careless arithmetic goes wrong. Each states its answer in its first lines."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import momdp_dsl as md
from tests.solvers import promises
from tests.solvers.rational import END, Mdp, Outcome, best_point, fractions, stationary_worth

TRAPS = Path(__file__).parent / "traps"
COARSE = {"epsilon": "25%", "time_limit": 0.3}  # for the infinite fronts of cycles


def trap(name, constants):
    return md.load(TRAPS / f"{name}.momdp", constants)


def close_to(wanted):
    """Where a policy's rewards have one sign, its size is its value."""
    return pytest.approx(np.array(wanted, float), rel=1e-9, abs=0)


def named(case):
    return ",".join(f"{name}={value}" for name, value in case.items()) if isinstance(case, dict) else None


CANS = 2 / (1 - 0.99 * 0.8 - 0.99**2 * 0.2)  # searching when high and docking when low: 166.94
BEST_RULES = {
    "long_tie": lambda state: "b",
    "penalty_chain": lambda state: "b",
    "penalty_cycle": {"high": "search", "low": "dock"}.get,
    "rare_end": lambda state: "wait",
    "slow_chain": lambda state: "go",
}
ONE_OBJECTIVE = [
    ("long_tie", {}, 1_000_050_000),
    ("long_tie", {"p": 1e-15, "d": 1e-7}, 1.0000001e15),
    ("long_tie", {"p": 1e-6, "d": 1e-8}, 1_000_000.01),
    ("penalty_chain", {}, 20),
    ("penalty_chain", {"M": 1e18, "N": 500}, 0.5),
    ("penalty_chain", {"M": 1, "N": 500}, 0.5),
    *(("penalty_cycle", constants, CANS) for constants in ({}, {"big": 10}, {"big": 1e100})),
    *(("rare_end", constants, 1) for constants in ({}, {"p": 1e-3}, {"p": 1e-12}, {"p": 1e-100})),
    *(("slow_chain", constants, 0.7) for constants in ({}, {"n": 5}, {"n": 40}, {"n": 300})),
    ("stopping", {}, 1_000_000.5),
    ("stopping", {"N": 1000, "base": 1e7}, 10_000_000.5),
    ("stopping", {"N": 20, "base": 0}, 0.5),
]


@pytest.mark.parametrize("options", [{"algo": "exact"}, {"algo": "convex"}, {"weights": 1}], ids=named)
@pytest.mark.parametrize(("name", "constants", "best"), ONE_OBJECTIVE, ids=named)
def test_one_objective_has_its_exact_optimum(name, constants, best, options):
    spec = trap(name, constants)
    result = md.solve(spec, **options)
    assert result.front == close_to([[best]])
    assert result.exact
    assert np.asarray(md.evaluate(spec, result.policies[0])) == close_to([best])
    if "weights" in options:
        score = best if result.senses == ["maximize"] else -best
        assert (result.value, result.bound) == close_to([score, score])
        assert result.optimal


@pytest.mark.parametrize(("name", "constants", "best"), ONE_OBJECTIVE, ids=named)
def test_the_best_rule_is_worth_the_optimum(name, constants, best):
    spec = trap(name, constants)
    rule = BEST_RULES.get(name, lambda state: "go" if 0 < state.x < constants.get("N", 4000) else "stop")
    assert np.asarray(md.evaluate(spec, rule)) == close_to([best])


MENU = [(1, 0.1), (2, 0.5), (3, 0.9)]  # on one line, so the middle is no vertex
WITHOUT_CYCLES = [
    *(("penalty_menu", constants, MENU) for constants in ({}, {"big": 1}, {"big": 1e100})),
    ("rare_state", {}, [(2, 0), (2.9, 1)]),
    ("rare_state", {"p": 1e-15, "M": 1e18}, [(1001, 0), (1001.9, 1)]),
    ("rare_state", {"p": 0.1, "M": 10}, [(2, 0), (2.9, 1)]),
]


@pytest.mark.parametrize("algo", ["exact", "convex"])
@pytest.mark.parametrize(("name", "constants", "front"), WITHOUT_CYCLES, ids=named)
def test_a_huge_reward_deletes_no_point(name, constants, front, algo):
    spec = trap(name, constants)
    result = md.solve(spec, algo)
    wanted = front if algo == "exact" else [front[0], front[-1]]
    assert result.front == close_to(wanted)
    assert result.exact
    assert np.array([md.evaluate(spec, policy) for policy in result.policies]) == close_to(wanted)


@pytest.mark.parametrize("weights", [(1, 0), (0, 1), (1, 1), (1, 2.4), (1, 2.6), (1.2, 1)])
@pytest.mark.parametrize(("name", "constants", "front"), WITHOUT_CYCLES, ids=named)
def test_a_huge_reward_hides_no_optimum(name, constants, front, weights):
    result = md.solve(trap(name, constants), weights=weights)
    signs = np.where(np.array(result.senses) == "maximize", 1, -1)
    assert result.front[0] == close_to(max(front, key=lambda point: signs * point @ weights))
    assert result.optimal


@pytest.mark.parametrize("options", [{"algo": "exact"}, {"algo": "convex"}, {"weights": 1}], ids=named)
@pytest.mark.parametrize(("earn", "jump"), [("0.00001", "-1e9"), ("1e-30", "-1e100"), ("1", "-1")])
def test_a_tiny_gain_without_limit_is_refused(earn, jump, options):
    spec = md.loads((TRAPS / "tiny_gain.momdp").read_text().replace("0.00001", earn).replace("-1e9", jump))
    with pytest.raises(md.MomdpError, match=r"(?s)`money` can be improved without limit.*s: take `earn`"):
        md.solve(spec, **options)
    with pytest.raises(md.MomdpError, match="may never end"):
        md.evaluate(spec, lambda state: "earn")


def ladder(length, signs, *actions):
    """Each action has its chance of a step up, in place of one down, and its reward. The top ends the episode."""

    def outcomes(state, up, reward):
        reward, above = tuple(fractions(reward) * signs), state + 1 if state + 1 < length else END
        moves = [Outcome(Fraction(up), above, reward), Outcome(1 - Fraction(up), max(state - 1, 0), reward)]
        return [move for move in moves if move.probability]

    rows = [{action: outcomes(state, *each) for action, each in enumerate(actions)} for state in range(length)]
    return Mdp(rows, {0: Fraction(1)}, Fraction(1), signs)


def queue_overflow(K=28):
    return ladder(K, (1, -1), ("0.4", (1, 1)), ("0.2", (1, 2)))


def upstream(N=100):
    return ladder(N, (-1, -1), ("0.3", (1, 0)), ("1", (1, 1)))


def lost_vertex(discount=0.99999):
    rows = [{} for _ in range(4)]
    for state, action, rest in re.findall(r"^s(\d), a(\d) -> (.*)", (TRAPS / "lost_vertex.momdp").read_text(), re.M):
        rows[int(state)][int(action)] = [
            Outcome(Fraction(share), int(target), tuple(fractions(reward.split(","))))
            for share, target, reward in re.findall(r"([\d/]+): s(\d) reward \((.*?)\)", rest)
        ]
    return Mdp(rows, {0: Fraction(1)}, Fraction(discount), (1,) * 5)


LOST_WEIGHTS = (0.33, 0, 0.4, 0.28, 0)
WITH_CYCLES = [
    *((queue_overflow, constants) for constants in ({}, {"K": 4}, {"K": 45})),
    *((upstream, constants) for constants in ({}, {"N": 4}, {"N": 45})),
    *((lost_vertex, constants) for constants in ({}, {"discount": 0.9}, {"discount": 0.999999})),
]


def test_the_oracles_models_have_the_stated_answers():
    def extremes(mdp):
        return np.array([best_point(mdp, unit) * mdp.signs for unit in promises.units(mdp)], float)

    uptime, cost = 1.601279867509509e17, 1278185.394885894
    assert extremes(queue_overflow()) == close_to([(uptime, 2 * uptime), (cost, cost)])
    assert extremes(upstream()) == pytest.approx(np.array([(100, 100), (2.746e37, 0)]), rel=2e-4, abs=0)
    assert round(best_point(lost_vertex(), fractions(LOST_WEIGHTS)) @ LOST_WEIGHTS) == 113_928


@pytest.mark.parametrize("algo", ["exact", "convex"])
@pytest.mark.parametrize(("model", "constants"), WITH_CYCLES, ids=named)
def test_a_front_with_cycles_has_a_true_bound_and_each_objectives_best(model, constants, algo):
    mdp, limit = model(**constants), COARSE if algo == "exact" else {}
    result = md.solve(trap(model.__name__, constants), algo, **limit)
    (promises.check_pareto if algo == "exact" else promises.check_convex)(mdp, result)
    best = [unit @ best_point(mdp, unit) for unit in promises.units(mdp)]
    assert (result.front * mdp.signs).max(axis=0) == close_to(best)


@pytest.mark.parametrize("discount", [0.99999, 0.9, 0.999999])
def test_no_vertex_is_lost_uncounted(discount):
    result, weights = md.solve(trap("lost_vertex", {"discount": discount}), "convex"), np.array(LOST_WEIGHTS)
    best = float(best_point(lost_vertex(discount), fractions(weights)) @ weights)
    largest_size = 9 / (1 - discount)
    assert (result.front @ weights).max() + result.epsilon @ weights >= best - 1e-9 * largest_size


@pytest.mark.parametrize(("model", "constants"), WITH_CYCLES, ids=named)
def test_weights_have_their_optimum_with_cycles(model, constants):
    mdp, spec = model(**constants), trap(model.__name__, constants)
    mixed = [LOST_WEIGHTS] if model is lost_vertex else [(1, 0.6), (1, 1.5), (1, 30), (1e-12, 1), (1e-30, 1)]
    for weights in [*np.eye(len(mdp.signs)), *mixed]:
        result = md.solve(spec, weights=weights)
        promises.check_optimum(mdp, result, weights)
        assert result.optimal


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize(("model", "names"), [(queue_overflow, ("slow", "fast")), (upstream, ("row", "motor"))])
def test_a_rule_that_ends_slowly_is_given_its_true_worth(model, names, share):
    mdp = model()
    actions = [int(state >= share * len(mdp.rows)) for state in range(len(mdp.rows))]
    worth = md.evaluate(trap(model.__name__, {}), lambda state: names[actions[sum(state.values())]])
    promises.assert_is_worth(np.asarray(worth), stationary_worth(mdp, actions), mdp)
