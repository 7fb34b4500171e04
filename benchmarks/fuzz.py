"""Feeds mutated specs to the parser, the compiler and the kernels. Each must give a result or a diagnostic.

python -m benchmarks.fuzz [--seconds 600] [--inputs N] [--seed 0]

The inputs run in a second process, under a cap on memory, so that a crash or a hang is seen too.
"""

import argparse
import math
import os
import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count, islice, takewhile
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from time import monotonic

import momdp_dsl as md

MEMORY_CAP = 4 * 2**30
HANG_SECONDS = 120
MAX_STATES, STEPS = 20_000, 30
HARMLESS = ("result", "diagnostic", "limit")

TOKEN = re.compile(r'\d+\.\d+|\w+|"[^"\n]*"|\.\.|->|[-+<>=!]=|\*\*|//|\s+|.')
NUMBERS = "0 1 2 -1 0.5 3 7 64 1000 1e-300 1e308 -1e308 1e15 (2**31) (2**32) (2**53) (2**63) (0/0) (0.1+0.2) 1e999"
OPERATORS = "+ - * / // % ** < <= == != > >= and or in"
KEYWORD = re.compile(
    "m..imize|const|def|var|rule|action|utility|expect|reference|discount|horizon|reward|chance|if|else|for|let|when"
)
ASSIGNMENTS = "= += -= ~"
STRAYS = [*"()[]{},;:|_\"'\\#\n\t\r\0\x1b\u2212\u202e\u0301\ufeff\U0001f600", "..", "->", "[]", '""', "()", "else"]
# X is a piece of the spec, and N a number.
WRAPPERS = [
    *("abs(X)", "floor(X)", "round(X)", "sqrt(X)", "exp(X)", "log(X)", "clamp(X, N, N)", "min(X, N)", "len(X)"),
    *("(-X)", "(not X)", "[X]", "X[N]", "[X, N][X]", "(X ** N)", "(X % N)", "(N // X)", "(X * N)", "(X if X else N)"),
    *("sum(X for q in 0..N)", "max([q for q in N..X])", "prod(X for q in [N, X] if q)", "(X in [[N], []][X])"),
]
STATEMENTS = [
    *("let q ~ uniform(N, X)", "let q ~ binomial(N, N)", "let q ~ poisson(X, N)", "let q ~ categorical([N, X])"),
    *("X ~ binomial(X, 0.5)", "X ~ uniform(0, N)", "X ~ poisson(N, N)", "X += N", "X[N] = X", "let q = [X, N]"),
    *("for q in N..X { X += q }", "for q in 0..N { chance 0.5 { X += 1 } }", "chance X { end }", "assert X", "end"),
    *("chance { N: {}; _: end }", "reward (X, N)", "if X { end }"),
]
DECLARATIONS = [
    *("horizon N", "discount N", "var q[N]: N..N = N", "var q: 0..N = 0", "terminal when X", "finally { X += N }"),
    *("start { X ~ uniform(0, N) }", "action q(p: 0..N) when X {}", "def q = X", "const q = X", "utility q = X / N"),
    *("expect front [X]", "expect hypervolume N within N", "reference (N, N)", "minimize q"),
]


def corpus() -> list[str]:
    """The bundled specs, and those of the language's reference, without their comments."""
    from momdp_dsl.language.loading import bundled

    reference = (Path(__file__).parents[1] / "docs" / "language.md").read_text("utf-8")
    texts = [path.read_text("utf-8") for path in bundled().values()]
    return [re.sub(r"#.*", "", text) for text in texts + re.findall(r"```momdp.*?\n(.*?)```", reference, re.DOTALL)]


def mutated(text: str, donor: str, random: Random) -> str:
    """Most mutations keep the syntax, so that they reach the compiler."""
    tokens, choose = TOKEN.findall(text) or [""], random.choice
    atoms = [token for token in tokens if token[:1].isalnum() and not KEYWORD.fullmatch(token)] or ["0"]

    def filled(template: str, piece: str | None = None) -> str:
        return re.sub(
            "[XN]", lambda hole: choose(NUMBERS.split()) if hole[0] == "N" else piece or choose(atoms), template
        )

    def change(suits: Callable[[str], bool], new: Callable[[str], str]) -> str:
        place = choose([place for place, token in enumerate(tokens) if suits(token)] or [0])
        return "".join([*tokens[:place], new(tokens[place]), *tokens[place + 1 :]])

    def swap_within(kind: str) -> str:
        return change(kind.split().__contains__, lambda _: choose(kind.split()))

    def is_number(token: str) -> bool:
        return token[:1].isdigit()

    def is_line_end(token: str) -> bool:
        return "\n" in token

    lines = text.split("\n")
    line = random.randrange(len(lines))
    mutations: dict[Callable[[], str], int] = {
        lambda: change(is_number, lambda _: choose(NUMBERS.split())): 5,
        lambda: change(is_number, lambda _: choose(atoms)): 3,
        lambda: change(is_number, lambda _: filled(choose(WRAPPERS))): 3,
        lambda: change(atoms.__contains__, lambda old: filled(choose(WRAPPERS), old)): 4,
        lambda: change(str.isidentifier, lambda _: choose(atoms)): 2,
        lambda: swap_within(OPERATORS): 3,
        lambda: swap_within(ASSIGNMENTS): 1,
        lambda: change("{".__eq__, lambda _: f"{{ {filled(choose(STATEMENTS))}\n"): 5,
        lambda: f"{text}\n{filled(choose(DECLARATIONS))}": 3,
        lambda: change(is_line_end, lambda _: f"\n{choose(donor.splitlines())}\n"): 1,
        lambda: "\n".join(lines[:line] + lines[line : line + 1] * choose([0, 0, 2]) + lines[line + 1 :]): 2,
        lambda: change(bool, lambda old: choose(["", choose(STRAYS), old + choose(STRAYS), old * 300])): 3,
        lambda: text[: random.randrange(len(text) + 1)]: 1,
    }
    return random.choices(list(mutations), list(mutations.values()))[0]()


def inputs(seed: int) -> Iterator[str]:
    texts, random = corpus(), Random(seed)
    for _ in count():
        text = random.choice(texts)
        for _ in range(random.choice([1, 1, 1, 2, 2, 3])):
            text = mutated(text, random.choice(texts), random)
        yield text


def exercise(text: str) -> None:
    """Read, print, compile, sample and enumerate."""
    from momdp_dsl.compiler.utility import compile_utility
    from momdp_dsl.model.build import build_model

    spec = md.loads(text)
    assert md.loads(md.dumps(spec)) == spec, "it prints as another spec"
    env, random = md.make_env(spec), Random(0)
    with suppress(md.MomdpError):  # enumerating is tried all the same
        ended = True
        for _ in range(STEPS):
            if ended:
                env.reset(seed=random.randrange(1000))
            observation, reward, ended, _, _ = env.step(random.randrange(env.action_space.n))
            assert env.observation_space.contains(observation), "an observation is outside its space"
            assert all(map(math.isfinite, reward)), "a reward is not finite"
    model = build_model(env.program, max_states=MAX_STATES)
    assert math.isclose(model.probability.sum(), len(model.action)), "probabilities do not sum to 1"
    for name in env.program.utility_names:
        compile_utility(env.program, name)(model.reward_rows[:STEPS])


def cap_memory() -> None:
    import resource

    # Each thread of a numerical library reserves address space, which the cap counts.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


def _serve(pipe: Connection, trial: Callable[[str], None]) -> None:
    cap_memory()
    while True:
        text = pipe.recv()
        try:
            trial(text)
            pipe.send(("result", ""))
        except md.MomdpError as refusal:
            pipe.send(("limit" if isinstance(refusal, md.LimitError) else "diagnostic", str(refusal)))
        except Exception:
            pipe.send(("traceback", traceback.format_exc()))


def outcomes(
    texts: Iterable[str], trial: Callable[[str], None] = exercise, patience: float = HANG_SECONDS
) -> Iterator[tuple[str, str, str, float]]:
    """For each text: itself, the kind of outcome, its message, and the seconds taken."""
    waiting, context = iter(texts), get_context("spawn")
    while True:
        pipe, far_end = context.Pipe()
        worker = context.Process(target=_serve, args=(far_end, trial), daemon=True)
        worker.start()
        far_end.close()
        try:
            for text in waiting:
                began = monotonic()
                try:
                    pipe.send(text)
                    kind, message = pipe.recv() if pipe.poll(patience) else ("hang", "")
                except (EOFError, OSError):
                    kind, message = "crash", ""
                yield text, kind, message, monotonic() - began
                if kind in ("hang", "crash"):
                    break
            else:
                return
        finally:
            worker.kill()
            worker.join()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("seconds", 600), ("inputs", sys.maxsize), ("seed", 0)):
        parser.add_argument(f"--{flag}", type=int, default=default)
    options = parser.parse_args(arguments)
    began, kinds, slowest = monotonic(), Counter[str](), 0.0
    texts = takewhile(lambda _: monotonic() - began < options.seconds, islice(inputs(options.seed), options.inputs))
    for text, kind, message, seconds in outcomes(texts):
        slowest = max(slowest, seconds) if kinds else 0.0  # the first includes starting up
        kinds[kind] += 1
        if kind not in HARMLESS:
            print(f"{kind} on {text!a}\n{message}", flush=True)
    print(f"{kinds.total():,} inputs in {monotonic() - began:.0f} s, the slowest {slowest:.1f} s: {dict(kinds)}")
    if kinds.keys() - HARMLESS:
        sys.exit(1)


if __name__ == "__main__":
    main()
