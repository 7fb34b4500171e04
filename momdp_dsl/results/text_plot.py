"""A scatter plot in plain ASCII, for a front that is too long to list."""

import numpy as np

from momdp_dsl.kernels.arrays import Floats, Ints

COLUMNS, ROWS = 60, 12


def scatter(across: Floats, up: Floats, across_label: str, up_label: str) -> list[str]:
    cells = np.full((ROWS, COLUMNS), " ")
    cells[ROWS - 1 - _cells(up, ROWS), _cells(across, COLUMNS)] = "*"
    marks = [f"{up.max():.4g}", *[""] * (ROWS - 2), f"{up.min():.4g}"]
    margin = max(map(len, marks))
    left, right = f"{across.min():.4g}", f"{across.max():.4g}"
    between = f" {across_label} ".center(COLUMNS - len(left) - len(right))
    return [
        up_label,
        *(f"{mark:>{margin}} |{''.join(row)}".rstrip() for mark, row in zip(marks, cells, strict=True)),
        f"{'':{margin}} +{'-' * COLUMNS}",
        f"{'':{margin}}  {left}{between}{right}",
    ]


def _cells(values: Floats, count: int) -> Ints:
    return np.rint((values - values.min()) / (np.ptp(values) or 1.0) * (count - 1)).astype(np.int64)
