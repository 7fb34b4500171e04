"""Random programs, as text.

`x` measures progress, and the episode ends when it reaches its top. `y` is a second variable that actions stir. Every
value is brought back into its domain, and the first action has no guard and may always move on, so no step can fail.
"""

from hypothesis import strategies as st

from momdp_dsl.testing.switches import Rewards, Switches

MAX_STATEMENTS = 3
MAX_SIZE_OF_Y = 3


class ProgramWriter:
    """With `must_end`, only the last step gains, so discount 1 has a front."""

    def __init__(self, draw: st.DrawFn, switches: Switches, signs: tuple[int, ...], *, must_end: bool) -> None:
        self._draw, self._switches, self._must_end = draw, switches, must_end
        self._rewards = Rewards(draw, signs, switches)
        self._size_of_y = draw(st.integers(1, min(MAX_SIZE_OF_Y, switches.max_states)))
        self._top = draw(st.integers(1, switches.max_states // self._size_of_y))

    def lines(self) -> list[str]:
        lines = [f"var x: 0..{self._top} = 0", f"terminal when x == {self._top}"]
        if self._size_of_y > 1:
            lines.append(f"var y: 0..{self._size_of_y - 1} = 0")
            if self._switches.chance and self._draw(st.booleans()):
                lines.append(f"start {{ y ~ uniform(0, {self._size_of_y - 1}) }}")
        lines += map(self._action, range(self._draw(st.integers(1, self._switches.max_actions))))
        if self._draw(st.booleans()):
            lines.append(f"finally {{ if {self._condition()} {{ {self._reward(is_cost=False)} }} }}")
        return lines

    def _pick(self, *options: str) -> str:
        return self._draw(st.sampled_from(options))

    def _action(self, number: int) -> str:
        is_guarded = number > 0 and self._switches.guards and self._draw(st.booleans())
        guard = f" when {self._condition()}" if is_guarded else ""
        statements = [self._reward(is_cost=self._must_end)]
        while len(statements) < MAX_STATEMENTS and self._draw(st.booleans()):
            statements.append(self._statement())
        moves = ["x += 1"]
        if self._switches.cycles:
            moves += ["chance 1/2 { x += 1 }"] if self._switches.chance else []
            moves += ["", "x = 0"] if number > 0 else []
        return f"action a{number}{guard} {{ {'; '.join(filter(None, [*statements, self._pick(*moves)]))} }}"

    def _statement(self) -> str:
        match self._pick("plain", "if", *(["chance"] if self._switches.chance else [])):
            case "if":
                return f"if {self._condition()} {{ {self._plain()} }}"
            case "chance":
                arms = [f"{p}: {{ {self._plain()} }}" for p in self._draw(self._switches.probabilities())]
                return f"chance {{ {'; '.join(arms)} }}"
        return self._plain()

    def _plain(self) -> str:
        size = self._size_of_y
        stirs = [f"y = (y + 1) % {size}", f"y = (x + 2 * y) % {size}"]
        stirs += [f"y ~ uniform(0, {size - 1})", f"y ~ binomial({size - 1}, 1/4)"] if self._switches.chance else []
        choice = self._pick("reward", "end", *(stirs if size > 1 else []))
        return self._reward(is_cost=self._must_end) if choice == "reward" else choice

    def _reward(self, *, is_cost: bool) -> str:
        return f"reward {list(self._rewards.vector(is_cost=is_cost))}"

    def _condition(self) -> str:
        name, top = ("y", self._size_of_y) if self._size_of_y > 1 and self._draw(st.booleans()) else ("x", self._top)
        return f"{name} {self._pick('==', '!=', '>')} {self._draw(st.integers(0, top - 1))}"
