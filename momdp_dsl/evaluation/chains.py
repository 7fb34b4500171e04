"""The Markov chain that a policy with finite memory makes of a model."""

import math
from dataclasses import dataclass

import numpy as np

from momdp_dsl.base import progress
from momdp_dsl.kernels.arrays import Floats, Ints, SmallInts, gather_runs, grown, owners
from momdp_dsl.kernels.jit import kernel
from momdp_dsl.kernels.rows import RowTable, add_row, add_rows, find_rows, new_table, with_room
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.controller import NO_NODE, ControllerPolicy, Controllers, LinkTables, follow, follow_all
from momdp_dsl.policies.policy import BatchPolicy, Situations

_MASK_CELLS_PER_CALL, _ROWS_PER_CALL = 1 << 18, 1 << 15
_OUTCOMES_WORTH_A_REPORT = 100_000
_SHARING = 4  # policies that share most of their nodes are best followed together, however large


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chain(Model):
    """A model with one choice in each state. Its states, called *nodes*, each pair a state of the spec's model with
    the policy's memory there. They are numbered breadth first.
    """

    state: Ints  # per node: in the spec's model, as is `choice`
    choice: Ints
    starts: SmallInts  # policies x the model's starts; `start_target` is the first row

    @property
    def needs_memory(self) -> bool:
        """Whether the choice in some state depends on the way there."""
        return len(np.unique(self.choice)) > len(np.unique(self.state))


def chain_of(model: Model, policy: BatchPolicy) -> Chain:
    """The policy must not see the reward accrued. It is asked once about each situation that it can meet."""
    if isinstance(policy, ControllerPolicy):
        return chain_of_controllers(model, policy.controllers, policy.controllers.roots[[policy.index]])
    questions, answers, nodes = new_table(2), np.zeros(0, np.int64), new_table(2)  # a node is a memory and a choice

    def arrive(memory: Ints, target: SmallInts, outcome: Ints) -> SmallInts:
        nonlocal questions, answers, nodes
        live, known = np.flatnonzero(target != END), int(questions.size[0])
        questions, answers = with_room(questions, len(live)), grown(answers, known + len(live))
        seen: np.ndarray = outcome if policy.sees_rewards else target
        asked = add_rows(questions, np.column_stack([memory, seen])[live])
        new = live[first_places(asked, known)]
        rewards = model.rewards_of(outcome[new].clip(0))
        choice, after = choices_of(model, policy, memory[new], target[new].astype(np.int64), rewards)
        nodes = with_room(nodes, len(new))
        answers[known : known + len(new)] = add_rows(nodes, np.column_stack([after, choice]))
        successor = np.full(len(target), END, np.int32)
        successor[live] = answers[asked]
        return successor

    count = len(model.start_target)
    starts = arrive(np.full(count, policy.first_memory), model.start_target, -1 - np.arange(count))
    layers, done = [starts[:0]], 0
    while done < nodes.size[0]:
        memory, choice = nodes.rows[done : nodes.size[0]].T
        first, outcomes = gather_runs(model.outcome_start, choice)
        layers.append(arrive(memory[owners(first)], model.target[outcomes], outcomes))
        done += len(choice)
    return _chain(model, nodes.rows[:done, 1], np.concatenate(layers), starts[None])


def choices_of(
    model: Model, policy: BatchPolicy, memory: Ints, states: Ints, rewards: Floats, step: int = 0
) -> tuple[Ints, Ints]:
    """The choice that the policy makes in each state, and its memory afterwards.

    `rewards` are the last ones or, for a policy that sees those, the accrued ones.
    """
    taken, memory, actions = model.choice_start[states], memory.copy(), len(model.program.actions)
    size = max(1, min(_MASK_CELLS_PER_CALL // actions, _ROWS_PER_CALL))
    for part in (slice(first, first + size) for first in range(0, len(states), size)):
        if part.start:
            progress.report("asking the policy", part.start / len(states))
        first, offered = gather_runs(model.choice_start, states[part])
        owner, masks = owners(first), np.zeros((len(first) - 1, actions), np.bool_)
        masks[owner, model.action[offered]] = True
        seen = Situations(model.observations[states[part]], masks, np.full(len(masks), step), rewards[part])
        wanted, memory[part] = policy.step(memory[part], seen)
        is_wanted = model.action[offered] == wanted[owner]
        taken[part][owner[is_wanted]] = offered[is_wanted]
    return taken, memory


def chain_of_controllers(model: Model, controllers: Controllers, roots: Ints, enough: float = math.inf) -> Chain:
    """One chain for the policies that begin at these roots.

    Once it has `enough` outcomes, and several times those of the first policy alone, it leaves out the later policies.
    """
    known, live = find_rows(controllers.known, model.observations), np.flatnonzero(model.start_target != END)
    starts, pairs = np.tile(model.start_target, (len(roots), 1)), new_table(2)
    moves = model.choice_start, model.action, model.outcome_start, model.target
    widest = int(np.diff(model.outcome_start).max(initial=0))
    taken, successor, done = np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(2, np.int64)
    begun = 0
    while begun < len(roots) and done[1] <= enough:
        part = slice(begun, begun + 1 + begun // 4 if enough < math.inf else len(roots))
        states = starts[part, live].ravel()
        first_nodes = follow_all(controllers.tables, roots[part].repeat(len(live)), known[states])
        pairs = with_room(pairs, len(states))
        starts[part, live] = add_rows(pairs, np.column_stack([first_nodes, states])).reshape(starts[part, live].shape)
        while done[0] < pairs.size[0]:
            pairs = with_room(pairs, widest + 1024)
            taken, successor = grown(taken, len(pairs.rows)), grown(successor, int(done[1]) + widest + 4096)
            _explore(moves, controllers.tables, known, pairs, (taken, successor), done, np.empty(2, np.int64))
            if done[1] > _OUTCOMES_WORTH_A_REPORT:
                progress.report("following the policies")
        enough, begun = enough if begun else max(enough, _SHARING * done[1]), part.stop
    return _chain(model, taken[: done[0]], successor[: done[1]], starts[:begun])


def first_places(numbers: Ints, known: int = 0) -> Ints:
    """Where each number from `known` on first occurs, among numbers that were given out in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(np.append(known - 1, numbers))))


def _chain(model: Model, choice: Ints, successor: SmallInts, starts: SmallInts) -> Chain:
    state = model.choice_start.searchsorted(choice, "right") - 1
    outcome_start, outcomes = gather_runs(model.outcome_start, choice)
    reward_start, rows = gather_runs(model.reward_start, choice)
    return Chain(
        program=model.program,
        observations=model.observations[state],
        choice_start=np.arange(len(choice) + 1),
        action=model.action[choice],
        outcome_start=outcome_start,
        target=successor,
        probability=model.probability[outcomes],
        reward_start=reward_start,
        reward_rows=model.reward_rows[rows],
        start_target=starts[:1].ravel(),
        start_probability=model.start_probability,
        states=len(choice),
        transitions=len(successor),
        state=state,
        choice=choice,
        starts=starts,
    )


@kernel
def _explore(
    moves: tuple[Ints, SmallInts, Ints, SmallInts],
    tables: LinkTables,
    known: Ints,
    pairs: RowTable,
    found: tuple[Ints, SmallInts],
    done: Ints,
    pair: Ints,
) -> None:
    """Note each (node, state) pair's choice and each of its outcomes' pair, until all are done or room runs out.

    `done` counts the pairs and the outcomes.
    """
    (choice_start, action, outcome_start, target), (taken, successor) = moves, found
    while done[0] < pairs.size[0]:
        node, state = pairs.rows[done[0], 0], pairs.rows[done[0], 1]
        choice = choice_start[state]
        for offered in range(choice, choice_start[state + 1]):
            if node != NO_NODE and action[offered] == tables.action[node]:
                choice = offered
        targets = target[outcome_start[choice] : outcome_start[choice + 1]]
        if pairs.size[0] + len(targets) > len(pairs.rows) or done[1] + len(targets) > len(successor):
            return
        for following in targets:
            if following == END:
                successor[done[1]] = END
            else:
                pair[0], pair[1] = follow(tables, node, known[following]), following
                successor[done[1]] = add_row(pairs, pair)
            done[1] += 1
        taken[done[0]] = choice
        done[0] += 1
