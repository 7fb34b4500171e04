"""Random table specs, with their raw numbers kept apart so that oracles need none of the package."""

from dataclasses import dataclass
from fractions import Fraction

from hypothesis import strategies as st

import momdp_dsl as md

END = None
SPLITS = [(1,), (1, 1), (1, 3), (9, 1), (1, 1, 1), (2, 1, 5)]


@dataclass(frozen=True, repr=False)
class Table:
    """`rows[state][action]` lists (probability, next state or END, reward); rewards are in the user's signs."""

    signs: tuple
    rows: tuple
    starts: tuple
    discount: Fraction
    horizon: int | None

    @property
    def text(self):
        def name(state):
            return "done" if state is END else f"s{state}"

        lines = [f"{'maximize' if sign > 0 else 'minimize'} r{place}" for place, sign in enumerate(self.signs)]
        lines += [f"discount {self.discount}", *([f"horizon {self.horizon}"] if self.horizon else [])]
        lines.append(f"states {', '.join(map(name, range(len(self.rows))))}, done")
        lines.append(f"actions {', '.join(f'a{action}' for action in range(1 + max(map(max, self.rows))))}")
        lines += [f"start {' | '.join(f'{p}: {name(state)}' for p, state in self.starts)}", "terminal done"]
        for state, row in enumerate(self.rows):
            for action, outcomes in row.items():
                arms = (f"{p}: {name(to)} reward [{', '.join(map(str, reward))}]" for p, to, reward in outcomes)
                lines.append(f"s{state}, a{action} -> {' | '.join(arms)}")
        return "\n".join(lines) + "\n"

    @property
    def spec(self):
        return md.loads(self.text)

    def __repr__(self):
        return "\n" + self.text


@st.composite
def tables(draw, *, kinds=("acyclic", "horizon"), objectives=(1, 4), max_states=4, max_horizon=3, chance=True):
    """The kinds are acyclic, horizon, discounted (cyclic) and undiscounted (cyclic, with no gain on any cycle)."""
    kind = draw(st.sampled_from(kinds))
    count = draw(st.integers(1, max_states))
    signs = tuple(draw(st.lists(st.sampled_from([1, -1]), min_size=objectives[0], max_size=objectives[1])))

    def probabilities():
        split = draw(st.sampled_from(SPLITS if chance else SPLITS[:1]))
        return [Fraction(part, sum(split)) for part in split]

    def outcomes(state, must_progress):
        onward = [END, *range(state + 1, count)]
        arms = []
        for arm, p in enumerate(probabilities()):
            forward = kind == "acyclic" or (must_progress and arm == 0)
            to = draw(st.sampled_from(onward if forward else [END, *range(count), *range(count)]))
            most = 0 if kind == "undiscounted" and to is not END else 5
            arms.append((p, to, tuple(sign * draw(st.integers(-3, most)) for sign in signs)))
        return tuple(arms)

    rows = []
    for state in range(count):
        actions = sorted(draw(st.sets(st.integers(0, 2), min_size=1)))
        rows.append({action: outcomes(state, kind == "undiscounted" and action == actions[-1]) for action in actions})
    split = probabilities() if draw(st.booleans()) else [Fraction(1)]
    starts = tuple(zip(split, [0, *range(count - 1, 0, -1), END], strict=False))
    starts = tuple((p / sum(share for share, _ in starts), state) for p, state in starts)
    discounts = {"discounted": ["1/2", "4/5"], "undiscounted": ["1"]}.get(kind, ["1", "1", "9/10"])
    horizon = draw(st.integers(1, max_horizon)) if kind == "horizon" else None
    return Table(signs, tuple(rows), starts, Fraction(draw(st.sampled_from(discounts))), horizon)
