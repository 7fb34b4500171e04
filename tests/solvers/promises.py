"""What a result promises, held against the true answers of `rational`."""

from fractions import Fraction
from functools import cache

import numpy as np

import momdp_dsl as md
from tests.solvers.rational import (
    NoEnding,
    TooLarge,
    UnlimitedGain,
    Worth,
    best_actions,
    best_point,
    controller_worth,
    fractions,
)

EXACT, OPTIMAL = Fraction(1, 10**9), Fraction(1, 10**7)  # as shares of a policy's size
# The package's model has probabilities rounded to doubles, which moves a rival's value by a share of its own size.
ROUNDING = Fraction(1, 10**12)
MOST_PROBES_OF_A_KIND = 6
NO_ENDING, UNLIMITED_GAIN = "no policy is sure to end", "without limit"
OUT_OF_TIME = "the time limit was reached before any bound"


def handicapped(mdp):
    """The model in which every policy is worth less by the rounding of its size. Rivals are sought in it."""
    return mdp.with_rewards(lambda reward: tuple(amount - ROUNDING * abs(amount) for amount in reward))


def units(mdp):
    return [fractions(row) for row in np.eye(len(mdp.signs))]


def obstacle(mdp, weightings):
    """The words of the refusal that is due, if one of these weightings has no optimum."""
    try:
        for weights in weightings:
            best_actions(mdp, weights)
    except NoEnding:
        return NO_ENDING
    except UnlimitedGain:
        return UNLIMITED_GAIN
    return None


def solved_or_rightly_refused(mdp, spec, **options):
    """The result, or None after a refusal that has the true cause."""
    try:
        result = md.solve(spec, **options)
    except md.MomdpError as refusal:
        if "time_limit" in options and mdp.discount == 1 and OUT_OF_TIME in str(refusal):
            return None  # on a busy machine; without a discount, no bound comes at once
        cause = obstacle(mdp, units(mdp))
        if cause is None or cause not in str(refusal):
            raise AssertionError(f"a false refusal: {refusal}") from None
        return None
    asked = [fractions(options["weights"])] if "weights" in options else units(mdp)
    assert obstacle(handicapped(mdp), asked) is None, "a refusal is missing"
    return result


def assert_is_worth(reported, truth, mdp):
    error = abs(fractions(reported) * mdp.signs - truth.value)
    assert (error <= EXACT * truth.size).all(), (
        f"a value is off: {reported} for {truth.value.astype(float) * mdp.signs}"
    )


def checked_worth(mdp, result, point):
    """The true worth of the point's policy, which the result and `md.evaluate` must both give."""
    truth = controller_worth(mdp, result.policies[point])
    assert_is_worth(result.front[point], truth, mdp)
    assert_is_worth(np.asarray(md.evaluate(result.spec, result.policies[point])), truth, mdp)
    return truth


def some(items):
    """A few, evenly spread."""
    return [items[place] for place in np.unique(np.linspace(0, len(items) - 1, MOST_PROBES_OF_A_KIND).astype(int))]


def probes(mdp, worths):
    """Weights under which each objective matters at some point, whatever its scale there."""
    random = np.random.default_rng(0)
    scaled = [
        fractions(random.uniform(0.1, 1) / float(amount or 1) for amount in magnitudes)
        for worth in some(worths)
        for magnitudes in (worth.size, abs(worth.value - worths[0].value))
    ]
    return [*units(mdp), sum(units(mdp)), *scaled]


def reach(mdp, result, point, worth):
    """The most that the result lets a policy be worth on the strength of this point, `epsilon` aside."""
    return np.maximum(fractions(result.front[point]) * mdp.signs, worth.value) + EXACT * worth.size


def bound_of(result):
    assert result.exact == (not result.epsilon.any())
    return fractions(result.epsilon)


def broken(result):
    return "a false `exact`" if result.exact else "a broken bound"


def check_convex(mdp, result):
    worths = [checked_worth(mdp, result, point) for point in range(len(result.front))]
    reaches = np.array([reach(mdp, result, point, worth) for point, worth in enumerate(worths)])
    corners = np.unique(np.concatenate(result.weights), axis=0)
    inner = corners[(corners > 0).sum(axis=1) > 1]
    rivals = handicapped(mdp)
    for weights in [*probes(mdp, worths), *map(fractions, some(inner) if len(inner) else [])]:
        excess = weights @ (best_point(rivals, weights) - bound_of(result)) - (reaches @ weights).max()
        assert excess <= 0, f"{broken(result)}: by {float(excess)} at the weights {weights.astype(float)}"


def check_pareto(mdp, result, rivals=()):
    """`rivals` are values of policies in the handicapped model, to add to the best ones for some weights."""
    points = result.front * mdp.signs

    @cache
    def worth_at(point):
        try:
            return checked_worth(mdp, result, point)
        except TooLarge:  # such a controller is taken at its word, with the least size that it can have
            return Worth(fractions(points[point]), fractions(abs(points[point])))

    worths = [worth_at(int(point)) for point in sorted({*some(range(len(points))), *points.argmax(axis=0)})]
    weaker = handicapped(mdp)
    for rival in [*rivals, *(best_point(weaker, weights) for weights in probes(mdp, worths))]:
        wanted = rival - bound_of(result)
        misses = (wanted.astype(float) - points) / (abs(wanted.astype(float)) + abs(points) + 1e-300)
        nearest_first = np.argsort(misses.max(axis=1), kind="stable").tolist()
        reaches = (reach(mdp, result, point, worth_at(point)) for point in nearest_first)
        assert any((each >= wanted).all() for each in reaches), f"{broken(result)}: {rival.astype(float)}"


def check_optimum(mdp, result, weights):
    truth = checked_worth(mdp, result, 0)
    weights = fractions(weights)
    value, size = weights @ truth.value, weights @ truth.size
    best = weights @ best_point(handicapped(mdp), weights)
    assert abs(Fraction(result.value) - value) <= EXACT * size, "a value is off"
    if result.bound is None:
        assert (result.stopped, result.optimal, mdp.discount) == ("the time limit", False, 1)
        return
    assert result.bound >= result.value
    assert not result.optimal or best - value <= OPTIMAL * size, f"a false `optimal`: {float(best)} can be had"
    assert not result.exact or best - value <= EXACT * size, f"a false `exact`: {float(best)} can be had"
    assert best <= Fraction(result.bound) + ROUNDING * size, f"a broken bound: {float(best)} can be had"
