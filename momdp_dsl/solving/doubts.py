"""The reasons to distrust a learner's result that only scoring shows."""

from collections.abc import Sequence

import numpy as np

from momdp_dsl.kernels.arrays import Floats
from momdp_dsl.planning.goal import EXACT_SHARE

_FAR = 0.05  # of a range or a size
_STANDARD_ERRORS = 3  # that a Monte Carlo mean may be off by itself
_OFTEN = 0.01  # of a policy's steps
_DISAGREE = "Belief and true worth disagree"


def about_points(objectives: Sequence[str], estimates: Floats, values: Floats, errors: Floats | None) -> list[str]:
    """The rows are all scored policies, in the user's signs. A value is not finite if the policy may never end."""
    ends = np.isfinite(values).all(axis=1)
    if not ends.any():
        return [f"{_DISAGREE}: none of the learned policies is sure to end."] if len(values) else []
    estimates, values, noise = estimates[ends], values[ends], 0.0 if errors is None else errors[ends]
    size, spread = np.abs([estimates, values]).max(axis=(0, 1)), np.ptp([estimates, values], axis=1).max(axis=0)
    has_range = spread > EXACT_SHARE * size
    unit = np.where(has_range, spread, np.where(size > 0, size, 1.0))
    shares = (np.abs(estimates - values) - _STANDARD_ERRORS * noise) / unit
    policy, objective = np.unravel_index(shares.argmax(), shares.shape)
    doubts = []
    if shares.max() > _FAR:
        believed, true = estimates[policy, objective], values[policy, objective]
        doubts.append(
            f"{_DISAGREE}: a policy's {objectives[int(objective)]} is believed to be {believed:.4g} and is {true:.4g}, "
            f"{abs(believed - true) / unit[objective]:.0%} of the {'range' if has_range[objective] else 'value'} apart."
        )
    if unending := np.count_nonzero(~ends):
        doubts.append(f"{_DISAGREE}: {unending:,} of the learned policies may never end.")
    return doubts


def about_utility(estimate: float, worth: float | None, error: float | None, size: float) -> list[str]:
    """`size` is the policy's expected absolute utility. An estimate of NaN raises no doubt."""
    if worth is None:
        return [f"{_DISAGREE}: the policy may never end."]
    if abs(estimate - worth) - _STANDARD_ERRORS * (error or 0.0) > _FAR * max(size, abs(estimate)):
        return [f"{_DISAGREE}: the expected utility is believed to be {estimate:.4g} and is {worth:.4g}."]
    return []


def about_the_unseen(share: float) -> list[str]:
    if share <= _OFTEN:
        return []
    return [
        f"Policies often meet what was never seen: one takes {share:.0%} of its steps in states it has no action for."
    ]
