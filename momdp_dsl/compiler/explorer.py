"""Searching a program's states breadth first: giving the kernel room, holding it to the limits, and tracing paths."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from momdp_dsl.base import limits, progress
from momdp_dsl.base.errors import LimitError
from momdp_dsl.compiler import expansion as kernel
from momdp_dsl.compiler import instructions as ins
from momdp_dsl.compiler.branches import new_queue
from momdp_dsl.compiler.expansion import (
    BEFORE_START,
    CHOICES,
    NEXT_STATE,
    OUTCOMES,
    REWARDS,
    TRANSITIONS,
    Graph,
    expand,
)
from momdp_dsl.compiler.faults import Step, situated, step_error
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.states import new_states, observations
from momdp_dsl.kernels.arrays import Floats, Ints
from momdp_dsl.kernels.jit import clock
from momdp_dsl.kernels.rows import with_room
from momdp_dsl.language.diagnostics import SpecError, past_limit

_FIRST_ROOM = 4096
_GROWTH, _MOST_FORECAST = 4, 64
_CELLS_PER_BRANCH = 16  # that the queue may hold on average, at the limit on branches
_OUTCOMES_PER_FORECAST = 1_000_000
_SECONDS_FOR_A_PATH = 1.0


class Explorer:
    def __init__(self, program: Program, max_states: int | None = None) -> None:
        self.program, self.max_states = program, max_states
        self.limit = limits.MEMORY if max_states is None else limits.OPTIONAL_MEMORY
        self.most_bytes = self.limit.value * 10**6
        machine, room = program.machine, _FIRST_ROOM
        self.memory = machine.memory.copy()
        self.values = self.memory[ins.FIRST_ENTRY :][: len(program.observation_sizes)].copy()
        self.queue = new_queue(room, machine.kept_start, machine.kept)
        self.states = new_states(program.observation_sizes)
        self.graph = Graph(
            choice_start=np.zeros(room + 1, np.int64),
            action=np.zeros(room, np.int32),
            outcome_start=np.zeros(room + 1, np.int64),
            target=np.zeros(room, np.int32),
            probability=np.zeros(room),
            reward_start=np.zeros(room + 1, np.int64),
            reward_rows=np.zeros((room, len(program.objectives))),
        )
        self.counters = np.zeros(kernel.COUNTERS, np.int64)
        self.counters[[NEXT_STATE, kernel.NEXT_TICKET, kernel.MOST_BRANCHES]] = BEFORE_START, 1, limits.BRANCHES.value
        self.last_forecast = 0, 0, 0  # the states done by then, and the outcomes and bytes written
        self.start_target, self.start_probability = np.zeros(0, np.int32), np.zeros(0)

    @property
    def found(self) -> int:
        return int(self.states.table.size[0])

    @property
    def written(self) -> Graph:
        """The choices that are complete so far, as views that hold until the next `advance`."""
        arrays: list[NDArray[Any]] = list(self.graph)
        return Graph(*(array[:length] for array, length in zip(arrays, self._lengths, strict=True)))

    @property
    def _lengths(self) -> tuple[int, ...]:
        done, choices, outcomes, rewards = self.counters[[NEXT_STATE, CHOICES, OUTCOMES, REWARDS]].tolist()
        return done + 1, choices, choices + 1, outcomes, outcomes, choices + 1, rewards

    def run(self) -> Graph:
        """Explore every state, and cut the arrays to size."""
        while not self.advance():
            progress.report(f"building the model: {self.found:,} states")
        arrays: list[NDArray[Any]] = list(self.graph)
        for array, length in zip(arrays, self._lengths, strict=True):
            array.resize((length, *array.shape[1:]), refcheck=False)  # in place; nothing else refers to them
        return self.graph

    def advance(self) -> bool:
        """Explore for a moment. Gives whether every state is done."""
        is_start = self.counters[NEXT_STATE] == BEFORE_START
        code = self.program.machine.code
        status = expand(code, self.memory, self.values, self.queue, self.states, self.graph, self.counters)
        if status == kernel.FAILED:
            raise self._here(step_error(self.program, self.memory))
        if status == kernel.TOO_MANY_BRANCHES:
            raise self._too_many_branches()
        self._check_size()
        if is_start and status == kernel.PAUSED:
            count = self.counters[OUTCOMES]
            self.start_target = self.graph.target[:count].copy()
            self.start_probability = self.graph.probability[:count].copy()
            self.counters[[CHOICES, OUTCOMES, REWARDS, TRANSITIONS]] = self.graph.choice_start[0] = 0
        try:
            self._make_room(status)
        except MemoryError:
            cause = f"memory ran out with {self.found:,} states found so far"
            raise LimitError(cause, "make the model smaller, or give the process more memory") from None
        return status == kernel.DONE

    def _make_room(self, status: int) -> None:
        if status == kernel.QUEUE_FULL:
            most = limits.BRANCHES.value * _CELLS_PER_BRANCH
            if len(self.queue.records) >= most:
                raise self._too_many_branches()
            self.queue = new_queue(min(8 * len(self.queue.records), most), self.queue.kept_start, self.queue.kept)
        elif status == kernel.STATES_FULL:
            self.states = self.states._replace(table=with_room(self.states.table, self.found))
        elif status == kernel.OUTCOMES_FULL:
            self._grow_within_limit("target", "probability")
        elif status == kernel.REWARDS_FULL:
            self._grow_within_limit("reward_rows")
        elif status == kernel.CHOICES_FULL and self.counters[NEXT_STATE] + 1 >= len(self.graph.choice_start):
            self._grow(self._more(self.graph.choice_start), "choice_start")
        elif status == kernel.CHOICES_FULL:
            self._grow(min(self._more(self.graph.action), len(self.graph.action) + 2**24), "action")
            self._grow(len(self.graph.action) + 1, "outcome_start", "reward_start")

    def _more(self, array: NDArray[Any]) -> int:
        """A new length. A large model gets enough for every conceivable state at once, to spare the copying."""
        done = int(self.counters[NEXT_STATE])
        forecast = 1.1 * len(self.states.direct) / done if done > _FIRST_ROOM else 0
        return int(len(array) * max(_GROWTH, forecast if forecast < _MOST_FORECAST else 0))

    def _grow_within_limit(self, *fields: str) -> None:
        arrays = [getattr(self.graph, field) for field in fields]
        most = min(self.most_bytes // sum(array.strides[0] for array in arrays), limits.WIDEST_INDEX)
        if len(arrays[0]) >= most:
            raise self._out_of_memory()
        self._grow(min(self._more(arrays[0]), most), *fields)

    def _grow(self, length: int, *fields: str) -> None:
        """One array at a time, so that only one is held twice. Room that is never written takes no memory."""
        for field in fields:
            array = getattr(self.graph, field)
            larger = np.empty((length, *array.shape[1:]), array.dtype)
            larger[: len(array)] = array
            self.graph = self.graph._replace(**{field: larger})

    def _check_size(self) -> None:
        if self.found > limits.STATES.value:
            raise limits.STATES.error("the model")
        if self.max_states is not None and self.found > self.max_states:
            raise LimitError(f"the model has more than {self.max_states:,} states")
        done, choices, outcomes, rewards = self.counters[[NEXT_STATE, CHOICES, OUTCOMES, REWARDS]].tolist()
        if self.max_states is not None:
            rewards = outcomes  # scoring a policy spells out the reward of each outcome
        step_bytes = 20 * choices + 12 * outcomes + 8 * len(self.program.objectives) * rewards
        used = step_bytes + self.found * 8 * (3 + len(self.values) + len(self.states.key))
        if used > self.most_bytes:
            raise self._out_of_memory()
        # Filling the memory can take minutes. Stop early if the states already found, at the rate of the latest ones,
        # would need far more.
        since_state, since_outcome, since_bytes = self.last_forecast
        if outcomes - since_outcome > _OUTCOMES_PER_FORECAST and done > since_state:
            self.last_forecast = done, outcomes, step_bytes
            expected = used + (self.found - done) * (step_bytes - since_bytes) / (done - since_state)
            if since_state > 0 and expected > _hopeless(self.most_bytes):  # first steps are often special
                rate = (outcomes - since_outcome) / (done - since_state)
                raise self.limit.error(f"with {self.found:,} states found and {rate:,.0f} outcomes to each, the model")

    def _out_of_memory(self) -> LimitError:
        return self.limit.error(f"with {self.found:,} states found so far, the model")

    def _too_many_branches(self) -> SpecError:
        spans, at = self.program.machine.spans, int(self.memory[ins.FAILED_AT])
        return self._here(past_limit(spans[at], limits.BRANCHES, "listing the outcomes of this draw"))

    def _here(self, found: SpecError) -> SpecError:
        state, routine = int(self.counters[NEXT_STATE]), int(self.memory[ins.ROUTINE])
        if state == BEFORE_START:
            return situated(found, self.program, routine, self.start_target.astype(np.int64), None)
        return situated(found, self.program, routine, observations(self.states, np.array([state]))[0], self.path(state))

    def path(self, state: int) -> list[Step]:
        """A shortest path from the start. States are found breadth first, so the first outcome into each is on one."""
        graph = self.written
        outcomes = len(graph.target)
        first_outcome = np.full(self.found + 1, outcomes)  # END indexes the spare last place
        np.minimum.at(first_outcome, graph.target, np.arange(outcomes))
        choice = np.searchsorted(graph.outcome_start, first_outcome, "right") - 1
        parent = np.searchsorted(graph.choice_start, choice, "right") - 1
        last_start, trail = self.start_target.max(), []
        while state > last_start:
            trail.append(state)
            state = parent[state]
        children = np.array(trail[::-1], np.int64)
        actions = graph.action[choice[children]].tolist()
        return list(zip(observations(self.states, parent[children]), actions, strict=True))


def _hopeless(most_bytes: int) -> float:
    """The forecast that ends a build. A high limit is slow to approach, so it gets less benefit of the doubt."""
    return max(1.5 * most_bytes, min(3 * most_bytes, 6e9))


def with_path(program: Program, memory: Floats, observation: Ints) -> SpecError:
    """The error of a sampled step. If a brief search meets an error, then that one, with its shortest path."""
    found, routine = step_error(program, memory), int(memory[ins.ROUTINE])
    if routine != ins.START and not isinstance(found, LimitError):
        explorer, deadline = Explorer(program), clock() + _SECONDS_FOR_A_PATH
        try:
            while not explorer.advance() and clock() < deadline:
                pass
        except LimitError:
            pass
        except SpecError as nearest:
            return nearest
    return situated(found, program, routine, observation, None)
