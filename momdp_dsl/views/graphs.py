"""The diagram of a model, or of one policy in it: the part nearest to the start."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from momdp_dsl.base.text import counted
from momdp_dsl.compiler.expansion import NEXT_STATE, OUTCOMES, Graph
from momdp_dsl.compiler.explorer import Explorer
from momdp_dsl.compiler.program import Program
from momdp_dsl.compiler.states import observations
from momdp_dsl.evaluation.chains import Chain, chain_of, choices_of
from momdp_dsl.model.model import END, Model
from momdp_dsl.policies.accruing import accrue
from momdp_dsl.policies.policy import BatchPolicy, Policy
from momdp_dsl.views.diagram import Arrow, Box, Diagram

# Exploring goes on this far past what is drawn, only to tell how much is left out.
OUTCOMES_WORTH_COUNTING = 1_000_000
LEAST_FAN = 8
NOT_SHOWN = "not shown"

# A place is whatever one box stands for. A move is a line of an arrow's label, and the place that it leads to.
Move = tuple[str, Hashable]


class Places(NamedTuple):
    starts: list[Move]
    expand: Callable[[Any], tuple[list[str], Iterable[Move]]]  # a place's text, and its moves
    size: str  # how many there are, for the note on what was cut off


def model_diagram(program: Program, max_states: int) -> Diagram:
    """It explores little more than it draws, so it also serves models that are too large to enumerate."""
    explorer = Explorer(program)
    while not (finished := explorer.advance()):
        if explorer.counters[NEXT_STATE] >= max_states and explorer.counters[OUTCOMES] >= OUTCOMES_WORTH_COUNTING:
            break
    graph, explored = explorer.written, explorer.found if finished else explorer.counters[NEXT_STATE]

    def place(state: int) -> Hashable:
        return state if state < explored else NOT_SHOWN

    def moves(state: int) -> Iterator[Move]:
        for choice in range(graph.choice_start[state], graph.choice_start[state + 1]):
            name = program.actions[graph.action[choice]]
            for outcome in _outcomes(graph, choice):
                yield f"{name}  {_outcome_text(program, graph, outcome)}".rstrip(), place(int(graph.target[outcome]))

    def expand(state: int) -> tuple[list[str], Iterable[Move]]:
        return [program.describe(observations(explorer.states, np.array([state]))[0])], moves(state)

    starts = _start_moves(explorer.start_probability, map(place, explorer.start_target.tolist()))
    size = f"{'' if finished else 'at least '}{counted(explorer.found, 'state')}"
    size += "" if program.horizon is None else ", counting each step apart"
    caption = [program.name, f"Arrows: action, probability, reward ({', '.join(program.objectives)})."]
    return _nearest(Places(starts, expand, f"the model has {size}"), max_states, caption)


def policy_diagram(model: Model, policy: Policy, title: str, max_states: int) -> Diagram:
    assert isinstance(policy, BatchPolicy)
    places = _of_accruing(model, policy) if policy.sees_accrued else _of_chain(chain_of(model, policy))
    legend = f"Boxes: state, action. Arrows: probability, reward ({', '.join(model.program.objectives)})."
    return _nearest(places, max_states, [title, legend])


def _of_chain(chain: Chain) -> Places:
    """A box is a state with the policy's memory there or, if the state alone decides, just a state."""
    program, (_, first, which) = chain.program, np.unique(chain.state, return_index=True, return_inverse=True)
    stand_in = np.arange(chain.states) if chain.needs_memory else first[which]
    place = np.append(stand_in, END)  # END indexes the last entry

    def expand(node: int) -> tuple[list[str], Iterable[Move]]:
        moves = (
            (_outcome_text(program, chain, each), place.item(chain.target[each])) for each in _outcomes(chain, node)
        )
        return [program.describe(chain.observations[node]), f"→ {program.actions[chain.action[node]]}"], moves

    starts = _start_moves(chain.start_probability, place[chain.start_target].tolist())
    return Places(starts, expand, f"the whole policy has {len(np.unique(stand_in)):,}")


def _of_accruing(model: Model, policy: BatchPolicy) -> Places:
    """A box is a state, a step and a reward accrued."""
    program = model.program

    def place(state: int, step: int, accrued: np.ndarray) -> Hashable:
        return END if state == END else (int(state), step, tuple(float(f"{amount:.13g}") for amount in accrued))

    def expand(situation: tuple[int, int, tuple[float, ...]]) -> tuple[list[str], Iterable[Move]]:
        state, step, accrued = situation[0], situation[1], np.array(situation[2])
        (choice,), _ = choices_of(model, policy, np.zeros(1, np.int64), np.array([state]), accrued[None], step)
        moves = (
            (
                _outcome_text(program, model, outcome),
                place(
                    model.target[outcome], step + 1, accrue(accrued, program.discount**step * model.rewards_of(outcome))
                ),
            )
            for outcome in _outcomes(model, choice)
        )
        so_far = f"so far {_vector(program, accrued)}"
        return [
            program.describe(model.observations[state]),
            so_far,
            f"→ {program.actions[model.action[choice]]}",
        ], moves

    first_places = (place(state, 0, np.zeros(len(program.objectives))) for state in model.start_target)
    return Places(_start_moves(model.start_probability, first_places), expand, "the policy may reach more")


def _outcomes(graph: Graph | Model, choice: int) -> range:
    return range(graph.outcome_start[choice], graph.outcome_start[choice + 1])


def _outcome_text(program: Program, graph: Graph | Model, outcome: int) -> str:
    reward = _vector(program, graph.rewards_of(outcome)) if graph.rewards_of(outcome).any() else ""
    return f"{_chance(graph.probability[outcome])}  {reward}".strip()


def _chance(probability: float) -> str:
    """Nothing for a certainty, and never a rounded 1 for what is not one."""
    if probability > 1 - 1e-12:
        return ""
    return f"{probability:.{12 if probability > 0.999 else 3}g}"


def _vector(program: Program, maximised: np.ndarray) -> str:
    return f"({', '.join(f'{amount + 0.0:.4g}' for amount in maximised * program.signs)})"


def _start_moves(probabilities: np.ndarray, places: Iterable[Hashable]) -> list[Move]:
    return list(zip(map(_chance, probabilities), places, strict=True))


def _nearest(places: Places, max_states: int, caption: list[str]) -> Diagram:
    """Breadth first. Each box has an ending of its own, which spares the picture many long arrows."""
    fan = max(LEAST_FAN, max_states // 4)  # the most arrows from a box, and the most lines on an arrow
    boxes, arrows, is_cut = [Box("start", [])], [], False
    box_of: dict[Hashable, int] = {}
    pending: list[tuple[int, Iterable[Move]]] = [(0, places.starts)]
    for source, moves in pending:  # which grows meanwhile
        labels: dict[Hashable, list[str]] = defaultdict(list)
        for line, place in moves:
            has_room = place in labels or (len(labels) < fan and (place in box_of or len(box_of) < max_states))
            place = place if place == END or has_room else NOT_SHOWN
            if place not in (END, NOT_SHOWN) and place not in box_of:
                lines, its_moves = places.expand(place)
                box_of[place] = len(boxes)
                pending.append((len(boxes), its_moves))
                boxes.append(Box("state", lines))
            labels[place].append(line)
        for place, lines in labels.items():
            if place not in box_of:
                boxes.append(Box("end", ["end"]) if place == END else Box("cut", ["…"]))
            most = 3 if place == NOT_SHOWN else fan
            is_cut |= place == NOT_SHOWN or len(lines) > most
            shown = lines if len(lines) <= most else [*lines[: most - 1], f"and {len(lines) - most + 1:,} more"]
            arrows.append(Arrow(source, box_of.get(place, len(boxes) - 1), [line for line in shown if line]))
    note = (
        f"Cut off: {counted(len(box_of), 'state')} shown; {places.size}. "
        f"A box has up to {fan} arrows, of up to {fan} lines. --max-states shows more."
    )
    return Diagram(boxes, arrows, caption, note if is_cut else None)
