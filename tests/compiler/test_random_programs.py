"""Random programs: the compiler against the plain interpreter, and the printer against the parser."""

from itertools import count
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from momdp_dsl.compiler import control
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import loads
from momdp_dsl.language.printing import dumps
from momdp_dsl.model.build import build_model
from tests.compiler.plain import FAILURES, Plain
from tests.compiler.steps import observed, outcomes_of

DECLARATIONS = """maximize a
minimize b
const ragged = [[], [2], [0, 1, 3]]
const words = ["ab", "", "ba"]
const odds = [[1], [0.5, 0, 0.5], [0.25, 0.75]]
var x: 0..2 = 1
var y: -1..1 = 0
var v[2]: bool = [true, false]
"""

# In the templates, N is a number, I an index from 0 to 2, P a probability, L a list of any length, T a list of two,
# R something to loop over, B a block, and K a new name, which is a number from its first appearance on.
NUMBERS = ["(N + N)", "(N - N - N)", "N * N", "(N // 2)", "(N % 3)", "(-N)", "(not N)", "abs(N)", "min(N, N)"]
NUMBERS += ["(N < N)", "(N <= N != N)", "(N == N)", "(N and N)", "(N or N or N)", "(N if N else N if N else N)"]
NUMBERS += ["[N, N, N][I]", "T[N % 2]", "len(L)", "sum(L)", "(N in L)", "(L == L)", "(T not in [T, (0, 1)])", "max(T)"]
NUMBERS += ['("a" in words[I])', '(words[I] != "ab")', "[T, T][N % 2][N % 2]"]
RISKY = ["(4 // N)", "ragged[I][N]", "min(L)"]
AGGREGATES = ["sum(N for K in R)", "sum(N for K in R if N)", "any(N for K in R)", "all(N for K in R if N)"]
AGGREGATES += ["max(N for K in 0..I)"]
PIECES = {
    "I": ["x", "(y + 1)", "(N % 3)", "1"],
    "P": ["0.5", "0.25", "0", "(x / 4)", "((N % 3) / 4)"],
    "L": ["ragged[I]", "(ragged[I] if N else [1, 1])", "T"],
    "T": ["v", "(N, N)", "[1, 0]", "(v if N else (N, 2))"],
    "R": ["0..I", "I..1", "L", "0..1"],
}
REWARDS = ["a += N", "b -= N", "reward T", "b += N"]
ASSIGNMENTS = ["x = I", "y = I - 1", "v[N % 2] = N > 0", "v = [v[1], not v[0]]", "x += 1; y = x % 2; x -= 1"]
DRAWS = ["x ~ uniform(0, I)", "v[N % 2] ~ bernoulli(P)", "x ~ categorical(odds[I])"]
BRANCHES = ["if N B", "if N B else if N B else B", "if not (N and N or N) B else B"]
CHANCES = ["chance P B", "chance P B else B", "chance { P: B; P: B; _: B }"]


class Writer:
    def __init__(self, random):
        self.random, self.names = random, (f"n{number}" for number in count())
        self.numbers, self.locals, self.pairs, self.statements = ["0", "1", "2", "x", "y", "v[0]"], [], [], []
        self.functions, self.draws_left = [], 0

    def fill(self, template, depth):
        return "".join(self.piece(char, depth - 1) for char in template)

    def piece(self, kind, depth):
        choose = self.random.choice
        if kind == "B":
            return self.block(depth)
        if kind in PIECES:
            options = PIECES[kind] if depth > 0 else PIECES[kind][:1]
            return self.fill(choose(options + self.pairs * (kind == "T")), depth)
        if kind != "N":
            return kind
        dice = self.random.randrange(100)
        if depth <= 0 or dice < 40:
            return choose(self.numbers + self.locals * 2)
        if dice < 88 or dice == 99:
            return self.fill(choose(RISKY if dice == 99 else NUMBERS + self.functions), depth)
        name, template = next(self.names), choose(AGGREGATES)
        over = next(part for part in ("R", "0..I") if part in template)
        template = template.replace(over, self.fill(over, depth).lower()).replace("K", name)
        return self.knowing(name, lambda: self.fill(template, depth))

    def knowing(self, name, write):
        self.numbers.append(name)
        text = write()
        self.numbers.remove(name)
        return text

    def block(self, depth):
        outer = self.locals[:], self.pairs[:]
        lines = [self.statement(depth) for _ in range(self.random.randint(1, 3))]
        if "a += N" in self.statements:  # show each local in the reward, so that a lost or aliased one is seen
            lines += [f"a += 3 * {name}" for name in self.locals] + [f"b += {name}[0]" for name in self.pairs]
        self.locals, self.pairs = outer
        return "{ " + "\n".join(lines) + " }"

    def statement(self, depth):
        choose, name, dice = self.random.choice, next(self.names), self.random.randrange(10)
        if dice in (6, 9) and depth > 0:
            over = self.fill("R", 2)
            self.draws_left = min(self.draws_left, 1)  # the plain interpreter merges no branches
            return f"for {name} in {over} " + self.knowing(name, lambda: self.block(min(depth - 1, 1)))
        if dice in (7, 8):
            draws = [" ~ binomial(I, P)", " ~ bernoulli(P)"] if self.draws_left > 0 else []
            value = choose([" = N", " = x", " = v", " = T", *draws])
            self.draws_left -= "~" in value
            text = f"let {name}{self.fill(value, 3)}"
            (self.pairs if value in (" = T", " = v") else self.locals).append(name)
            return text
        options = self.statements + [f"{local} += N" for local in self.locals]
        options += [line for pair in self.pairs for line in (f"{pair}[N % 2] -= N", f"{pair} = T")]
        if dice >= 4 and depth > 0:
            options = BRANCHES + CHANCES * 2
        template = choose([line for line in options if self.draws_left > 0 or not is_random(line)])
        self.draws_left -= is_random(template)
        return "".join(self.piece(char, depth - 1 if char == "B" else 3) for char in template)

    def routine(self, statements, draws, depth=2):
        self.statements, self.draws_left = statements, draws
        return self.block(depth)

    def program(self):
        lines = [DECLARATIONS, "def f(k) = " + self.knowing("k", lambda: self.fill("N", 3))]
        self.functions = ["f(N)"] * 3
        lines += ["start " + self.routine(ASSIGNMENTS + DRAWS, 2, 1), self.fill("terminal when x == 0 and N > 1", 3)]
        if self.random.random() < 0.5:
            lines.append("horizon 3")
            self.numbers.append("now")
        lines.append("finally " + self.routine(REWARDS, 1, 1))
        step = [*REWARDS, *ASSIGNMENTS, *DRAWS, "if N > 1 { end }"]
        self.locals = ["m"]
        lines.append("rule r(m) " + self.routine(step, 1, 1))
        self.locals = ["i", "j"]
        guard = self.fill("N", 3)
        lines.append(f"action some(i: 1..2, j: bool) when {guard} " + self.routine([*step, "r(N)"], 3))
        self.locals = []
        return "\n".join([*lines, "action always " + self.routine([*step, "r(N)", "assert N != 7"], 4, 3)])


def is_random(template):
    return "~" in template or "chance" in template


@pytest.mark.parametrize("most_copies", [0, 128])
@given(seed=st.integers(0, 2**32))
def test_the_compiler_agrees_with_a_plain_interpreter(most_copies, seed):
    text = Writer(Random(seed + most_copies)).program()
    spec = loads(text)
    assert loads(dumps(spec)) == spec
    with patch.object(control, "_MOST_COPIES", most_copies):  # with 0, no loop is unrolled unless it has to be
        program = compile_spec(spec)
    try:
        starts, steps = Plain(spec).model()
    except FAILURES:
        with pytest.raises(SpecError):
            build_model(program)
        return
    model = build_model(program)
    found = {observed(model, state): p for state, p in zip(model.start_target, model.start_probability, strict=True)}
    assert found == pytest.approx(dict(starts)), text
    assert len(model.action) == len(steps), text
    for state in range(len(model.observations)):
        for choice in range(model.choice_start[state], model.choice_start[state + 1]):
            expected = steps[observed(model, state), model.action[choice]]
            assert outcomes_of(model, choice) == pytest.approx(dict(expected)), text
