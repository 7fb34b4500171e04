"""What the strategies may draw."""

from dataclasses import dataclass
from fractions import Fraction

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

# Each first entry is the plainest, because Hypothesis shrinks towards it.
SPLITS = [(1,), (1, 1), (1, 3), (9, 1), (1, 1, 1), (2, 1, 5)]
DISCOUNTS = [Fraction(1), Fraction(1, 2), Fraction(9, 10)]
MAX_HORIZON = 4
LEAST_REWARD, GREATEST_REWARD = -3, 5


@dataclass(frozen=True, kw_only=True)
class Switches:
    """A feature that is switched on may appear, and shrinks away; one that is switched off never does."""

    max_states: int = 4  # not counting the step
    max_actions: int = 3
    objectives: int | tuple[int, int] = (2, 3)  # how many, or the least and the most
    chance: bool = True
    cycles: bool = False
    horizon: bool | int = False  # a number fixes it
    discount: bool | float = False  # a number fixes it
    ties: bool = True  # off: no two rewards that the spec writes are equal in any objective
    guards: bool = True  # off: every state offers every action
    utilities: bool = False  # on: every spec declares one, called `u`

    def __post_init__(self) -> None:
        least, most = self.objective_range
        if min(self.max_states, self.max_actions, least) < 1 or most < least:
            raise InvalidArgument("max_states, max_actions and objectives must each allow at least 1")
        if self.horizon < 0 or self.horizon != int(self.horizon):
            raise InvalidArgument(f"horizon={self.horizon!r} must be True, False or a number of steps")
        if self.discount is not False and not 0 < self.discount <= 1:
            raise InvalidArgument(f"discount={self.discount!r} must be True, False, or above 0 and at most 1")

    @property
    def objective_range(self) -> tuple[int, int]:
        return (self.objectives, self.objectives) if isinstance(self.objectives, int) else self.objectives

    def signs(self) -> st.SearchStrategy[list[int]]:
        least, most = self.objective_range
        return st.lists(st.sampled_from([1, -1]), min_size=least, max_size=most)

    def probabilities(self) -> st.SearchStrategy[list[Fraction]]:
        splits = st.sampled_from(SPLITS if self.chance else SPLITS[:1])
        return splits.map(lambda split: [Fraction(part, sum(split)) for part in split])

    def discounts(self) -> st.SearchStrategy[Fraction]:
        return st.sampled_from(DISCOUNTS) if self.discount is True else st.just(Fraction(str(self.discount or 1)))

    def horizons(self) -> st.SearchStrategy[int | None]:
        if self.horizon is not True:
            return st.just(int(self.horizon) or None)
        if self.cycles and self.utilities:  # without one, the best expected utility would have no ground truth
            return st.integers(1, MAX_HORIZON)
        return st.none() | st.integers(1, MAX_HORIZON)


class Rewards:
    """Draws one spec's rewards, in the user's signs."""

    def __init__(self, draw: st.DrawFn, signs: tuple[int, ...], switches: Switches) -> None:
        self._draw, self._signs, self._switches = draw, signs, switches
        self._taken: set[tuple[int, int]] = set()

    def vector(self, *, is_cost: bool) -> tuple[int, ...]:
        """Draws for the most objectives allowed, so that dropping one shifts no other draw."""
        amounts = [self._amount(objective, is_cost) for objective in range(self._switches.objective_range[1])]
        return tuple(sign * amount for sign, amount in zip(self._signs, amounts, strict=False))

    def _amount(self, objective: int, is_cost: bool) -> int:
        amount = self._draw(st.integers(LEAST_REWARD, 0 if is_cost else GREATEST_REWARD))
        while not self._switches.ties and (objective, amount) in self._taken:
            amount += 1 if amount > 0 else -1
        self._taken.add((objective, amount))
        return amount


def heading(signs: tuple[int, ...], discount: Fraction, horizon: int | None) -> list[str]:
    """The declarations that both forms share."""
    lines = [f"{'maximize' if sign > 0 else 'minimize'} r{place}" for place, sign in enumerate(signs)]
    lines += [] if discount == 1 else [f"discount {discount}"]
    return lines if horizon is None else [*lines, f"horizon {horizon}"]
