"""Hypothesis strategies for specs. Each is valid by construction, and has a Pareto front."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

from momdp_dsl.language.loading import loads
from momdp_dsl.language.printing import dumps
from momdp_dsl.language.spec import Spec

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("the strategies need Hypothesis: pip install 'momdp-dsl[testing]'") from missing

from momdp_dsl.testing.random_programs import ProgramWriter
from momdp_dsl.testing.random_tables import draw_table
from momdp_dsl.testing.switches import Switches, heading

# A is the first objective and B the last, each with the sign that makes more of it better.
UTILITIES = ["A + B", "min(A, B)", "A * B", "-abs(A - B)", "(5 if A >= 2 else 0) - B ** 2"]


class Example(Spec):
    """Prints as its `.momdp` file, inside the call that reads it."""

    def __repr__(self) -> str:
        return f'md.loads("""\n{dumps(self)}""")'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def tables(**switches: Any) -> st.SearchStrategy[Spec]:
    """Specs that list their states. The keywords are the fields of `Switches`."""
    return _examples(Switches(**switches), is_table=True)


def programs(**switches: Any) -> st.SearchStrategy[Spec]:
    """Specs that change variables. The keywords are the fields of `Switches`."""
    return _examples(Switches(**switches), is_table=False)


def specs(**switches: Any) -> st.SearchStrategy[Spec]:
    """Specs in either form. The keywords are the fields of `Switches`."""
    return tables(**switches) | programs(**switches)


@st.composite
def _examples(draw: st.DrawFn, switches: Switches, is_table: bool) -> Spec:
    discount, horizon = draw(switches.discounts()), draw(switches.horizons())
    must_end = switches.cycles and discount == 1 and horizon is None
    if is_table:
        # The start is drawn first. It shrinks towards the last state, and the states before it then fall away.
        first = draw(st.sampled_from([*range(switches.max_states - 1, 0, -1), *[0] * 4 * switches.max_states]))
        table = draw_table(draw, switches, must_end=must_end)
        table = (replace(table, starts=((Fraction(1), first),)) if first else table).without_the_unreachable()
        signs, lines = table.signs, [replace(table, discount=discount, horizon=horizon).text]
    else:
        signs = tuple(draw(switches.signs()))
        lines = heading(signs, discount, horizon) + ProgramWriter(draw, switches, signs, must_end=must_end).lines()
    if switches.utilities:
        first, last = (f"r{place}" if signs[place] > 0 else f"(-r{place})" for place in (0, len(signs) - 1))
        lines.append("utility u = " + draw(st.sampled_from(UTILITIES)).replace("A", first).replace("B", last))
    spec = loads("\n".join(lines))
    example = Example.at(spec.span, **spec.__dict__)
    object.__setattr__(example, "__pydantic_private__", spec.__pydantic_private__)
    return example
