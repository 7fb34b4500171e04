"""What `md.evaluate` returns."""

from typing import Any

import numpy as np

from momdp_dsl.kernels.arrays import Floats


class Worth(np.ndarray):
    """A policy's expected return or utility: an array that also says how it was found. Copies and parts say so too."""

    standard_error: Floats | None = None  # None where the value is exact

    @property
    def evaluation(self) -> str:
        return "exact" if self.standard_error is None else "monte carlo"

    def __array_finalize__(self, source: Any) -> None:
        vars(self).update(getattr(source, "__dict__", {}))
        if self.standard_error is not None and np.shape(self.standard_error) != self.shape:
            # Which entries went where is not told, so each gets the largest error.
            self.standard_error = np.full(self.shape, np.max(self.standard_error))

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        if not isinstance(part, np.ndarray):
            return part
        return worth_of(part, None if self.standard_error is None else np.asarray(self.standard_error)[key])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from a worth is a plain array."""
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray.view, (np.asarray(self), type(self)), vars(self)

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        note = "" if self.standard_error is None else f", Monte Carlo with standard error {self.standard_error}"
        return f"Worth({np.asarray(self)}{note})"


def worth_of(mean: Floats, standard_error: Floats | None = None) -> Worth:
    worth = np.asarray(mean + 0.0).view(Worth)
    worth.standard_error = standard_error
    return worth
