"""The settings that depend on whether the world has shown any chance, and on its discount."""

from typing import NamedTuple

_MANY_RETURNS = 64


class Temper(NamedTuple):
    # The loss adds two squared errors to the cross-entropy. Their gradients are made this many times as long as its.
    value_pull: float
    gap_pull: float
    by_leverage: bool  # an error counts by the change of logits that would mend it
    greed_span: float  # an episode's greed is drawn from the run's up to this many times that
    gate_noise: float  # in a new network
    last_review: float  # as a share of the run: the network needs the rest to settle
    drops_idle_inputs: bool
    capped: bool  # values are held below the best returns seen, which curbs overestimates, but hides a better route
    cooling: int  # the learning rate goes by this power of the share of the run that is left

    def for_returns(self, count: int) -> "Temper":
        """The network can fit each of a few returns, and the squared errors would then only blur its distributions."""
        share = min(count / _MANY_RETURNS, 1.0) ** 2
        return self._replace(value_pull=share * self.value_pull, gap_pull=share * self.gap_pull)


# Distributions are wide, so the cross-entropy says little about a gap. Chance itself spreads the situations, and the
# atoms and knots are better for lying where the greedy policy goes.
CHANCY = Temper(5.0, 30.0, True, 20.0, 0.05, 0.6, True, True, 2)
# A distribution is one point, which the cross-entropy finds best. Only exploring leads off the first good route.
CERTAIN = Temper(1.0, 3.0, False, 1.0, 0.3, 0.85, False, False, 1)


def temper_for(has_seen_chance: bool, discount: float) -> Temper:
    """Under a discount, overestimates can feed on themselves for ever, so only there are values capped."""
    return CHANCY._replace(capped=discount < 1) if has_seen_chance else CERTAIN
