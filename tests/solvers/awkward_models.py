"""Random tables with rare events, long episodes, and rewards of all scales. Their numbers are all doubles."""

from dataclasses import replace
from fractions import Fraction

from hypothesis import strategies as st

import momdp_dsl as md
from tests.solvers.rational import END, Mdp, Outcome

MOST_STATES, MOST_ACTIONS = 4, 3
RARE = [1e-15, 1e-12, 1e-9, 1e-6, 1e-3]
DISCOUNTS = [1 - 1e-6, 1 - 1e-4, 0.99, 0.5]
SCALES = [1.0, 1e-9, 1e12, 1e-4, 1e3, 1e8]
# With zeros and repeats, for ties, and with pairs that nearly tie.
AMOUNTS = [0, 1, -1, 0, 1, 2, -3, 0.7, -0.1, 1 + 1e-5, 1 + 1e-8, -1 - 1e-7]
POTENTIAL_UNITS = [1, 2**-30, 2**37]
PENALTIES = [1e12, 1e-9, 1.0, 1e6, 1e18, 1e100]
# What an objective pays for an action that cannot end the episode, and so may lie on a cycle.
CYCLES = ["costly", "free", "fair", "costly", "free", "fair", "any"]


@st.composite
def models(draw, kinds=("undiscounted", "discounted", "undiscounted", "acyclic"), most_objectives=6):
    def one_of(items):
        return draw(st.sampled_from(items))

    kind = one_of(kinds)
    count, objectives = one_of([3, 2, MOST_STATES, 1]), one_of([2, 1, *range(2, most_objectives + 1)])
    discount = one_of({"undiscounted": [1], "discounted": DISCOUNTS, "acyclic": [1, *DISCOUNTS]}[kind])
    cycles = [one_of(CYCLES) if kind == "undiscounted" else "any" for _ in range(objectives)]
    scales = [[one_of(SCALES) for _ in range(2)] for _ in range(objectives)]
    # Differences of potentials sum to zero around any cycle. Small multiples of a power of two subtract exactly.
    potentials = [
        [one_of([0, 1, -2, 5]) * unit for _ in range(count)] for unit in (one_of(POTENTIAL_UNITS) for _ in cycles)
    ]

    def reward(objective, state, target, may_end):
        style = "any" if may_end else cycles[objective]
        if style == "fair":
            return potentials[objective][target] - potentials[objective][state]
        amount = one_of(AMOUNTS) * one_of(scales[objective])
        return {"any": amount, "costly": -abs(amount), "free": 0}[style]

    def outcomes(state):
        onward = range(state + 1 if kind == "acyclic" else 0, count)
        targets = [one_of([*onward, END]) for _ in range(one_of([1, 2]))]
        odds = [one_of([1, 2, 7]) for _ in targets]
        for _ in range(one_of([1, 0, 1, 2])):
            targets.append(one_of([END, *onward, END]))
            odds.append(one_of(RARE) * odds[0])
        probabilities = [Fraction(share / sum(odds)) for share in odds]
        return [
            Outcome(
                p / sum(probabilities),
                to,
                tuple(Fraction(reward(k, state, to, END in targets)) for k in range(objectives)),
            )
            for p, to in zip(probabilities, targets, strict=True)
        ]

    rows = [{action: outcomes(state) for action in range(one_of([2, MOST_ACTIONS, 1]))} for state in range(count)]
    starts = one_of([{0: Fraction(1)}] * 3 + [{0: Fraction(1, 4), count - 1: Fraction(3, 4)}] * (count > 1))
    as_written = Fraction(repr(discount))
    return Mdp(rows, starts, as_written, tuple(one_of([1, -1]) for _ in range(objectives)))


def weightings(mdp):
    """Each objective may be left out, or weighted to matter at any of the rewards' scales."""
    weight = st.sampled_from([1.0, 0.0, 0.3, *(1 / scale for scale in SCALES)])
    return st.tuples(*[weight] * len(mdp.signs)).map(lambda weights: weights if any(weights) else (1.0, *weights[1:]))


@st.composite
def with_dominated_action(draw, mdp):
    """One state also offers a copy of one of its actions with a penalty, as the first action or the last."""
    state = draw(st.integers(0, len(mdp.rows) - 1))
    copied = mdp.rows[state][draw(st.sampled_from(list(mdp.rows[state])))]
    amount, surely = draw(st.sampled_from(PENALTIES)), draw(st.integers(0, len(mdp.signs) - 1))
    penalty = [amount if objective == surely or draw(st.booleans()) else 0 for objective in range(len(mdp.signs))]
    worse = [
        each._replace(reward=tuple(Fraction(float(r) - lost) for r, lost in zip(each.reward, penalty, strict=True)))
        for each in copied
    ]
    first = draw(st.booleans())
    rows = [{action + first: outcomes for action, outcomes in row.items()} for row in mdp.rows]
    rows[state][0 if first else MOST_ACTIONS] = worse
    return replace(mdp, rows=rows)


def text_of(mdp):
    def outcome(probability, target, reward):
        amounts = ", ".join(repr(float(sign * amount)) for sign, amount in zip(mdp.signs, reward, strict=True))
        return f"{float(probability)!r}: {'done' if target is END else f's{target}'} reward ({amounts})"

    lines = [f"{'maximize' if sign > 0 else 'minimize'} o{objective}" for objective, sign in enumerate(mdp.signs)]
    lines += [
        f"discount {float(mdp.discount)!r}",
        f"states {', '.join(f's{state}' for state in range(len(mdp.rows)))}, done",
        f"actions {', '.join(f'a{action}' for action in range(MOST_ACTIONS + 1))}",
        f"start {' | '.join(f'{share}: s{state}' for state, share in mdp.starts.items())}",
        "terminal done",
    ]
    for state, row in enumerate(mdp.rows):
        lines += [f"s{state}, a{action} -> {' | '.join(outcome(*each) for each in row[action])}" for action in row]
    return "\n".join(lines)


def spec_of(mdp):
    return md.loads(text_of(mdp))
