"""Progress on standard error: a live bar in a terminal, an occasional line in a log."""

import sys
from typing import Any

from momdp_dsl.base.text import printable
from momdp_dsl.kernels.jit import clock

QUIET_SECONDS = 0.5
SECONDS_BETWEEN_LINES = 3.0
SECONDS_BETWEEN_FRAMES = 0.1


class Status:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._interval = SECONDS_BETWEEN_FRAMES if self._is_terminal else SECONDS_BETWEEN_LINES
        self._due = clock() + max(QUIET_SECONDS, self._interval)
        self._bar: Any = None
        self._line = ""

    def show(self, message: str, done: float | None) -> None:
        if clock() < self._due:
            return
        self._due = clock() + self._interval
        if not self._is_terminal:
            line = printable(message) + ("" if done is None else f" ({done:.0%})")
            if line != self._line:
                print(line, file=sys.stderr)
            self._line = line
            return
        self._bar = self._bar or _new_bar()
        task = self._bar.tasks[0]
        task.total = None if done is None else 1.0
        self._bar.update(task.id, description=printable(message), completed=done or 0.0)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    bar.start()
    return bar
