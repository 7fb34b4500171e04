"""Random table specs, with their raw numbers kept apart so that oracles need no parser, compiler or solver."""

from dataclasses import replace
from fractions import Fraction

from hypothesis import strategies as st

from momdp_dsl.testing.random_tables import END, Table, draw_table
from momdp_dsl.testing.switches import Switches

__all__ = ["END", "Table", "tables"]


@st.composite
def tables(draw, *, kinds=("acyclic", "horizon"), objectives=(1, 4), max_states=4, max_horizon=3, chance=True):
    """The kinds are acyclic, horizon, discounted (cyclic) and undiscounted (cyclic, with no gain on any cycle)."""
    kind = draw(st.sampled_from(kinds))
    count = draw(st.integers(1, max_states))
    switches = Switches(max_states=count, objectives=objectives, chance=chance, cycles=kind != "acyclic")
    table = draw_table(draw, switches, must_end=kind == "undiscounted")
    discounts = {"discounted": ["1/2", "4/5"], "undiscounted": ["1"]}.get(kind, ["1", "1", "9/10"])
    horizon = draw(st.integers(1, max_horizon)) if kind == "horizon" else None
    return replace(table, discount=Fraction(draw(st.sampled_from(discounts))), horizon=horizon)
