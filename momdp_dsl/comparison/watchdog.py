"""An agent that hangs cannot be stopped from inside. So its process sends signs of life, and is killed without one."""

import math
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.limits import Limit
from momdp_dsl.verification.agent_envs import LEARNING

SILENCE = Limit("MOMDP_MAX_SILENT_SECONDS", 300, "seconds", ceiling=10**6)
_SECONDS_BETWEEN_PULSES = 0.25
_GRACE_SECONDS = 1


class Pulse(NamedTuple):
    seconds: float  # until the next one is overdue
    verdict: MomdpError  # on the run, should that happen


class Heart:
    """A watcher of progress, which sends a pulse for it now and then."""

    def __init__(self, send: Callable[[Pulse], None], time_limit: float | None) -> None:
        self._send, self._time_limit = send, time_limit or math.inf
        self._due, self._was_learning = 0.0, False

    def __call__(self, message: str, done: float | None) -> None:
        is_learning = message == LEARNING
        if is_learning != self._was_learning or monotonic() > self._due:
            self._due, self._was_learning = monotonic() + _SECONDS_BETWEEN_PULSES, is_learning
            self._send(self._pulse(is_learning))

    def _pulse(self, is_learning: bool) -> Pulse:
        seconds, fix = float(SILENCE.value), f"if it is only slow, raise the environment variable {SILENCE.variable}"
        if is_learning and self._time_limit < seconds:
            seconds, fix = self._time_limit, "if it is only slow, raise --time-limit"
        cause = "the agent took no step and gave no answer" if is_learning else "the agent or a policy gave no answer"
        return Pulse(seconds + _GRACE_SECONDS, MomdpError(f"{cause} for {seconds:g} s, and was taken to hang", fix))
