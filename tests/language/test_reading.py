import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from lark import Lark
from pydantic import ValidationError

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language import syntax
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import bundled, load, loads, parse_value, with_constants
from momdp_dsl.language.parser import grammar
from momdp_dsl.language.printing import dumps
from momdp_dsl.language.rows import PlainRows
from momdp_dsl.language.spec import Action, Constant, Objective, Outcome, Row, Spec, Table, Variable
from momdp_dsl.model.build import build_model

ACCENTED = "maximize café\nconst règle = 2\nstates départ, अंत\nactions süd\nstart départ\nterminal अंत\n"
ACCENTED += "départ, süd -> अंत reward (règle)  # déjà vu\n"

AWKWARD_TABLE = """
maximise reward, front,
states start, end, 0, 007, "two words", s', s'', else,
  when, reward, not, true, "say \\"hi\\""
actions if, action, 1
start 1/2: start | _: not
terminal when, true
start, if -> end reward (1, 0); end, action -> 0
0, 1 -> 0.5: 7 reward [1, -2e-3]
  # a comment between outcomes
  | 0.25: "two words" |
  _: s'
    reward (2 * 3, 1)
7, if ->
  s''
else, if -> reward reward (0, 0)
reward, if -> not
not, if -> "else"
"s'", if -> when
s'', if -> 1 - 1/3: true | 1/3 : "say \\"hi\\""
"""

AWKWARD_PROGRAM = """
action end(within: {
  north,
  south,
}, var: bool)
  when when > 0 or var { reward += 1; reward (1, 2,); reward [0, max]
  let states = [1, 2]; states[var] = 3
  if when == 1 { start() }

  # between
  else { chance { 0.5: end; _: {} } }
}
minimise reward; maximize utility
var when: 0..1 = True
var side: {north, south} = south
const max = max(1,
  2)
rule start { side = north }
def bool = .5 + 1_000.
expect front [] within bool
"""


def test_the_grammar_has_no_conflicts():
    Lark(grammar(), parser="lalr", start=["spec", "lone_expression"], strict=True)


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_spec_prints_and_pickles_to_an_equal_one(name):
    spec = load(name)
    assert loads(dumps(spec)) == spec == pickle.loads(pickle.dumps(spec))
    assert Spec(**spec.model_dump()) == spec


@pytest.mark.parametrize("text", [ACCENTED, AWKWARD_TABLE, AWKWARD_PROGRAM])
def test_an_awkward_spec_prints_to_an_equal_one(text):
    assert loads(dumps(loads(text))) == loads(text)


def test_specs_that_differ_are_not_equal():
    assert load("terrain") != load("terrain", {"size": 9})


def test_words_are_reserved_only_where_they_could_be_misread():
    table = loads(AWKWARD_TABLE).table
    assert table.states[:7] == ("start", "end", "0", "7", "two words", "s'", "s''")
    assert [row.state for row in table.rows] == ["start", "end", "0", "7", "else", "reward", "not", "s'", "s''"]
    assert table.rows[2].outcomes[2].reward is not None
    program = compile_spec(loads(AWKWARD_PROGRAM))
    assert program.objectives == ("reward", "utility")
    assert program.actions == ("end(north, false)", "end(north, true)", "end(south, false)", "end(south, true)")
    assert build_model(program).rewards_of(0).tolist() == [-2, 4]


@pytest.mark.parametrize("text", [ACCENTED, AWKWARD_TABLE, *(path.read_text("utf-8") for path in bundled().values())])
def test_rows_read_at_once_are_those_that_the_grammar_reads(text, monkeypatch):
    quickly = loads(text)
    monkeypatch.setattr(PlainRows, "read", lambda self, position: None)
    assert loads(text) == quickly


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.rstrip(),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("départ", unicodedata.normalize("NFD", "départ"), 1),
    ],
)
def test_the_way_a_file_is_saved_does_not_matter(save, tmp_path):
    path = tmp_path / "saved.momdp"
    path.write_bytes(save(ACCENTED).encode())
    assert load(path) == loads(ACCENTED)


def test_a_file_wins_over_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load("last_step") == load("corners/last_step") == load("last_step.momdp")
    Path("terrain").write_text(ACCENTED, encoding="utf-8")
    assert load("terrain") == loads(ACCENTED)
    with pytest.raises(MomdpError, match="did you mean `fishwood`"):
        load("fishwod")
    with pytest.raises(MomdpError, match="cannot read"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1/4", 0.25),
        ("-2", -2),
        ("true", True),
        ('"a b"', "a b"),
        ("river", "river"),
        ("none", None),
        ("[1, (2, 3)]", (1, (2, 3))),
        ("[i * i for i in 1..3]", (1, 4, 9)),
    ],
)
def test_values_on_the_command_line(text, value):
    assert parse_value(text) == value


@pytest.mark.parametrize(("text", "says"), [("0,5", "decimal comma"), ("1/0", "by zero"), ("n + 1", "unknown name")])
def test_bad_values_on_the_command_line(text, says):
    with pytest.raises(SpecError, match=says):
        parse_value(text)


def test_overrides_reach_what_depends_on_them_and_drop_expectations():
    assert load("fishwood").meaning.expectations
    spec = load("fishwood", {"horizon": np.int64(5), "discount": 0.5, "p_fish": np.float32(0.5)})
    assert (spec.meaning.horizon, spec.meaning.discount, spec.meaning.expectations) == (5, 0.5, ())
    assert loads(dumps(spec)) == spec
    endless = with_constants(spec, {"horizon": None})
    assert endless.meaning.horizon is None
    assert endless.overrides == {"horizon": None, "discount": 0.5, "p_fish": 0.5}
    assert load("orchard", {"horizon": 2, "rain": np.zeros(2)}).meaning.variables[1].domain.high == 4


def test_an_override_can_name_a_member():
    text = "maximize a\nconst first = dry\nvar soil: {dry, wet} = first\naction go { a += soil }"
    assert loads(text, {"first": parse_value("wet")}).meaning.variables[0].initial == (1,)


@pytest.mark.parametrize(
    ("constants", "says"),
    [
        ({"sise": 3}, "did you mean `size`"),
        ({"size": "big"}, "`size` is a number in the spec, but this is a string"),
        ({"slip": float("nan")}, "finite"),
        ({"size": 10**400}, "finite"),
        ({"size": None}, "not NoneType"),
        ({"discount": 0}, r"--set:1:10: error: the discount is 0"),
    ],
)
def test_bad_overrides(constants, says):
    with pytest.raises(MomdpError, match=says):
        load("terrain", constants)


def test_a_table_built_in_python_is_the_one_written_out():
    outcomes = [Outcome(probability="p", target=1, reward=np.array([1, 2])), Outcome(target="a b", reward=("p", 0))]
    spec = Spec(
        objectives=[Objective(name="x"), Objective(name="y", sense="minimize")],
        constants=[Constant(name="p", value=0.25)],
        table=Table(
            states=["a b", 1],
            actions=["go"],
            start=[Outcome(target="a b")],
            terminal=[1],
            rows=[Row(state="a b", action="go", outcomes=outcomes)],
        ),
    )
    text = 'maximize x; minimize y; const p = 0.25; states "a b", 1; actions go; start "a b"; terminal 1\n'
    assert spec == loads(text + '"a b", go -> p: 1 reward (1, 2) | _: "a b" reward (p, 0)')


def test_a_program_built_in_python_meets_the_same_checks():
    step = syntax.Chance(arms=[(0.5, [syntax.Assign(target="a", operator="+=", value="n + 1")]), (None, [])])
    spec = Spec(
        objectives=[Objective(name="a")],
        variables=[Variable(name="n", domain=syntax.Range(low=0, high=2), initial=1)],
        actions=[Action(name="go", body=[step])],
    )
    assert spec == loads("maximize a; var n: 0..2 = 1; action go { chance 0.5 { a += n + 1 } }")
    with pytest.raises(SpecError, match="unknown name `n`"):
        spec.model_copy(update={"variables": ()})
    with pytest.raises(ValidationError, match="not a name"):
        Objective(name="a; horizon 3")
    with pytest.raises(ValidationError, match="frozen"):
        spec.horizon = 3


def test_a_string_stays_one_when_it_is_set_to_a_members_name():
    text = 'maximize a\nconst mode = "dry"\nvar soil: {dry, wet} = dry\naction go { a += soil + (mode == "wet") }'
    assert loads(text, {"mode": "wet"}).meaning.constants["mode"] == "wet"


def test_a_value_on_the_command_line_cannot_read_the_discount():
    with pytest.raises(SpecError, match="cannot read `discount`"):
        parse_value("1 - discount")
