"""Tables as people make them, and as spreadsheets save them."""

import re
import warnings

import pytest

import momdp_dsl as md
from tests.commands import momdp

HEADER = "state,action,next state,probability,maximize gold,minimize time\n"
ROWS = "home,dig,café,0.25,1200.5,1\nhome,dig,home,0.75,0,2\nhome,walk,field,1,3,12\nfield,dig,café,1,-2.5,4\n"
TABLE = HEADER + ROWS
SEMICOLONS = TABLE.replace(",", ";").replace(".", ",")
SPEC = """
maximize gold
minimize time
states home, field, café
actions dig, walk
start home
terminal café
home, dig -> 0.25: café reward (1200.5, 1) | 0.75: home reward (0, 2)
home, walk -> field reward (3, 12)
field, dig -> café reward (-2.5, 4)
"""


def with_column(heading, *cells):
    return "".join(f"{line},{cell}\n" for line, cell in zip(TABLE.splitlines(), (heading, *cells), strict=True))


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, encoding="utf-8"):
    with open("table.csv", "w", encoding=encoding, newline="") as file:
        file.write(text)
    return "table.csv"


def imported(text, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        spec = md.import_table(saved(text), **options)
    return spec, "\n".join(str(note.message) for note in caught)


SAME = {
    "plain": TABLE,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": TABLE.replace(",", "\t"),
    "Excel": "\ufeffsep=;\r\n" + SEMICOLONS.replace("\n", ";\r\n") + ";;;;;;\r\n",
    "old line ends": TABLE.replace("\n", "\r"),
    "title and empty rows": "Digging, by state\n\n" + TABLE.replace("\n", "\n  \n"),
    "other headings": "FROM, Action ,To,Prob.,gold (Maximise),MINIMIZE time\n" + ROWS,
    **{
        headings: HEADER.replace("state,action,next state,probability", headings) + ROWS
        for headings in (
            "idstatefrom,idaction,idstateto,probability",
            "state_id,action_id,next_state_id,prob",
            "state_index,action_index,next_state_index,p",
            '"start.state","action","end.state","probability"',
            "state,action,next_state,transition_prob",
            's_t,a_t,s_{t+1},"P(s\'|s,a)"',
        )
    },
    "spaces and quotes": TABLE.replace(",", ", ").replace("1200.5", '"1,200.5"'),
    "grouping": SEMICOLONS.replace("1200,5", "1\N{NO-BREAK SPACE}200,5"),
    "other numbers": TABLE.replace("0.25", "1/4").replace("0.75", "75%").replace("-2.5", "\N{MINUS SIGN}25E-1"),
    "accents apart": TABLE.replace("é", "e\N{COMBINING ACUTE ACCENT}", 1),
    "lone outcomes": TABLE.replace("field,1,", "field,,"),
    "remarks": with_column("who", "Ann", "", '"Bo\nand Cy"', ""),
    "row numbers": "".join(f"{row or ''},{line}\n" for row, line in enumerate(TABLE.splitlines())),
    "an outcome that cannot happen": TABLE + "field,dig,home,0,5,5\n",
    "an absorbing state": TABLE + "café,dig,café,1,0,0\n",
    "flags": with_column("done", "TRUE", "FALSE", "FALSE", "TRUE"),
}


@pytest.mark.parametrize("kind", SAME)
def test_a_table_reads_the_same_however_it_is_saved(kind):
    assert imported(SAME[kind])[0] == md.loads(SPEC)


BAD = [
    (TABLE.replace("1200.5", '"1,234"'), "row 2, column `maximize gold`: `1,234` could be 1234 or 1.234"),
    (SEMICOLONS.replace("1200,5", "1.234"), "row 2, column `maximize gold`: `1.234` could be 1.234 or 1234"),
    ("s;a;to;gold\nx;go;y;1,234\n", "row 2, column `gold`: `1,234` could be"),
    ("Title\n\n" + TABLE.replace("3,12", "3,12 h"), "row 6, column `minimize time`: `12 h` is not a number"),
    (with_column("fuel", "1 l", "2 l", "1 l", "0 l"), "row 2, column `fuel`: `1 l` is not a number"),
    (TABLE.replace("-2.5", "1e999"), "row 5, column `maximize gold`: `1e999` is not a number"),
    (TABLE.replace("-2.5", "1\N{VULGAR FRACTION ONE HALF}"), "is not a number"),
    (TABLE.replace("0.25", "25"), "row 2, column `probability`: `25` is not a probability"),
    (TABLE.replace("0.25", "0.2"), "the probabilities of `dig` in `home` (rows 2, 3) sum to 0.95, not 1"),
    (TABLE.replace("0.75", ""), "row 3, column `probability`: this cell is empty"),
    (TABLE.replace("0.25", "0,25"), "row 2: `1` lies beyond the last column"),
    (TABLE.replace("home,walk", ",walk"), "row 4, column `state`: this cell is empty"),
    (TABLE + "Total,,,3,1201,19\n", "row 6, column `action`: this cell is empty"),
    (TABLE + "Source: a survey\n", "row 6, column `state`: `Source: a survey` is in no outcome"),
    (TABLE.replace("walk,field", "walk,Field"), "row 4, column `next state`: `Field` looks like `field` in row 5"),
    (TABLE.replace("walk", "walk\0"), "row 4, column `action`: `walk\\x00` holds a control character"),
    (TABLE.replace("walk", '"walk'), "row 4: a cell cannot be read"),
    (TABLE.replace("next state", "where"), "row 1: no column is headed `next_state`; the headings are `state`"),
    ("Plan\nwo;was;wohin;gold\nx;a;y;1\n", "row 2: no column is headed `state` or `action` or `next_state`"),
    (TABLE.replace("probability", "odds"), "headed `probability`, though an action has several outcomes (rows 2, 3)"),
    ("state_id,state_name,action,to,gold\n1,x,go,2,1\n", "`state_id` and `state_name` both head the state column"),
    ("0,0,1,1.0,5\n", "has no header"),
    (with_column("from", *"abcd"), "`state` and `from` both head the state column"),
    (with_column("gold", *"1234"), "a second objective `gold`"),
    (with_column("", *"1234"), "row 2, column 7: there is no heading above `1`"),
    (with_column("start", "0.5", "0.4", "", "0.5"), "row 3, column `start`: `0.4` differs"),
    (with_column("start", "0.5", "", "", ""), "column `start`: the states' probabilities sum to 0.5"),
    (with_column("terminal", "", "", "", ""), "row 2, column `next state`: `café` has no rows, and is not marked"),
    (with_column("terminal", "maybe", "", "", ""), "row 2, column `terminal`: `maybe` is neither yes nor no"),
    (with_column("terminal", "x", "", "", "") + "field,,,,,,yes\n", "row 6, column `terminal`: `yes` makes this state"),
    (with_column("discount", "0.9", "0.8", "", ""), "row 3, column `discount`: `0.8` is a second discount"),
    (with_column("horizon", "2.5", "", "", ""), "row 2, column `horizon`: the horizon is 2.5"),
    ("state,action,next state\na,b,c\n", "has no column of rewards"),
    (HEADER, "has no rows below its header"),
    ("", "has no header"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=range(len(BAD)))
def test_a_bad_table_is_refused_with_its_place(text, message, tmp_path):
    outcome = momdp("import", saved(text), "--out", "out.momdp")
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert "\nfix: " in outcome.stderr
    assert not (tmp_path / "out.momdp").exists()


@pytest.mark.parametrize(
    ("text", "decimal", "gold"),
    [
        (TABLE.replace("1200.5", '"1,234"'), ".", 1234),
        (TABLE.replace("1200.5", "1.234"), None, 1.234),
        (SEMICOLONS.replace("1200,5", "1,234"), None, 1.234),
        (SEMICOLONS.replace("1200,5", "1.234"), ",", 1234),
    ],
)
def test_the_decimal_mark_comes_from_the_other_numbers_or_the_option(text, decimal, gold):
    assert imported(text, decimal=decimal)[0].meaning.table.rows[0, 0].rewards[0] == [gold, 1]


def test_every_assumption_is_told():
    spec, notes = imported("Our plan\nstate,action,to,end,2nd prize,time (min),who\na,go,b,x,,1,Ann\nb,go,a,,2,3,Bo\n")
    assert [(each.name, each.sense) for each in spec.objectives] == [
        ("reward_2nd_prize", "maximize"),
        ("time", "minimize"),
    ]
    assert spec.table.rows[0].outcomes[0].target == spec.table.terminal[0] == "end"
    for told in (
        "row 1",
        "`maximize reward_2nd_prize`",
        "`minimize time`",
        "`who`",
        "1 empty cell",
        "first state, `a`",
    ):
        assert told in notes
    assert re.search(
        "terminal: `café`\nnothing leads to these states: `feld`", imported(TABLE + "feld,dig,home,1,0,0\n")[1]
    )


def test_a_letter_beside_a_full_heading_is_an_objective():
    spec, _ = imported("state,action,to,p,a,s\nx,go,y,1,2,3\n")
    assert [objective.name for objective in spec.objectives] == ["a", "s"]


@pytest.mark.parametrize(
    ("text", "objectives"),
    [
        ("state,action,to,state_id,end_state,likelihood\nx,go,y,1,2,0.5\n", ["state_id", "end_state", "likelihood"]),
        ("s,a,to,p,transition_prob,act\nx,go,y,0.5,1,2\nx,go,z,0.5,1,2\n", ["transition_prob", "act"]),
        ("state_id,action_id,next_state_id\ns,a,to,gold\nx,go,y,1\n", ["gold"]),
        ("state_id,action_id,next_state_id,transition_prob,a\n0,0,1,1,5\n", ["a"]),
        ("idstatefrom,idaction,idoutcome,idstateto,probability,reward\n0,0,0,1,1,5\n", ["reward"]),
        ('"","start.state","action","end.state","probability","value"\n"1","x","go","y",1,5\n', ["value"]),
    ],
)
def test_a_loose_heading_counts_only_where_it_is_needed(text, objectives):
    assert [objective.name for objective in imported(text)[0].objectives] == objectives


def test_a_loose_heading_is_told_and_spared():
    assert "`idstateto` is read as `next_state`" in imported("idstatefrom,idaction,idstateto,gold\n0,0,1,5\n")[1]
    assert "it holds a model" in momdp("solve", "space_traders", "--out", "table.csv").stderr


def test_columns_can_be_named():
    text = with_column("state", *"abcd").replace("state,action,next state,probability", "Wo,action,source,odds in %")
    columns = {"state": "wo", "next state": "source", "probability": "odds in %"}
    assert imported(text, columns=columns)[0] == md.loads(SPEC)
    flags = [word for pair in columns.items() for word in ("--column", "=".join(pair))]
    assert md.loads(momdp("import", "table.csv", *flags).stdout) == md.loads(SPEC)
    with pytest.raises(md.MomdpError, match=r'(?s)headed `Start`; the headings are `Wo`.*columns={"start": NAME}'):
        imported(text, columns=columns | {"start": "Start"})


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("state", "write --column state=NAME"),
        ("stat=state", "did you mean `state`"),
        ("state=a state=b", "a role twice"),
        ("state=a from=b", "`state` twice"),
        ("state=a action=a", "`a` twice"),
        ("state=place", "no column is headed `place`"),
    ],
)
def test_a_bad_column_is_refused(pairs, message):
    outcome = momdp("import", saved(TABLE), *(f"--column={pair}" for pair in pairs.split()))
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def lottery(chances):
    return "s;a;to;p;gold\n" + "".join(f"x;go;y;{chance};{gold}\n" for gold, chance in enumerate(chances.split()))


@pytest.mark.parametrize(
    ("chances", "gold", "is_told"),
    [
        ("0.3333333 " * 3, 1, False),
        ("0.333333 " * 3, 1, False),
        ("0.142857 " * 7, 3, False),
        ("0.166667 " * 6, 2.5, True),
        ("0,333 " * 3, 1, True),
        ("33.3% " * 3, 1, True),
        ("3.33E-1 " * 3, 1, True),
        ("0.063 0.938", 938 / 1001, True),
        ("0.100 0.450 0.449", 1348 / 999, True),
    ],
)
def test_what_the_printed_digits_explain_is_rescaled(chances, gold, is_told):
    spec, notes = imported(lottery(chances))
    assert md.solve(spec).front[0, 0] == pytest.approx(gold, rel=1e-14)
    assert ("are rescaled" in notes) == is_told


@pytest.mark.parametrize(
    "chances",
    ["0.3 " * 3, "0.33 " * 3, "0.333000 " * 3, "0.333 0.333 0.332", "0.999", "1/2 0.499", "0.5 0.499", "0.001 " * 900],
    ids=range(8),
)
def test_no_more_is_forgiven(chances):
    with pytest.raises(md.MomdpError, match="not 1"):
        imported(lottery(chances))


def test_rounded_starts_are_rescaled():
    spec, notes = imported("s,a,to,gold,start\n" + "".join(f"x{gold},go,y,{gold},0.333\n" for gold in (1, 2, 6)))
    assert md.solve(spec).front[0, 0] == pytest.approx(3, rel=1e-14)
    assert "sum to 0.999, and are rescaled" in notes


def test_flags_override_the_file():
    text = "Discount: 0,9\nhorizon;5\n" + SEMICOLONS
    for options, wanted in [
        ({}, (0.9, 5)),
        ({"discount": 1, "horizon": 2}, (1, 2)),
        ({"horizon": "none"}, (0.9, None)),
    ]:
        spec, notes = imported(text, **options)
        assert (spec.meaning.discount, spec.meaning.horizon) == wanted
        assert ("made for horizon 5" in notes) == (wanted[1] is None)
    assert "discount 0.5\nhorizon 7\n" in momdp("import", "table.csv", "--discount", "0.5", "--horizon", "7").stdout


@pytest.mark.parametrize(
    "flag", [("--discount", "0"), ("--discount", "nan"), ("--horizon", "-1"), ("--decimal", ";"), ("--encoding", "x")]
)
def test_a_bad_flag_is_refused(flag):
    outcome = momdp("import", saved(TABLE), *flag)
    assert outcome.exit_code == 2
    assert flag[0][2:] in outcome.stderr


def test_another_encoding_has_to_be_named():
    assert "--encoding, such as cp1252" in momdp("import", saved(TABLE, "cp1252")).stderr
    assert md.loads(momdp("import", "table.csv", "--encoding", "cp1252").stdout) == md.loads(SPEC)


def test_no_file_is_replaced_unasked(tmp_path):
    (out := tmp_path / "out.momdp").write_text("mine")
    assert "--force" in momdp("import", saved(TABLE), "--out", out).stderr
    assert out.read_text() == "mine"
    assert momdp("import", "table.csv", "--out", "table.csv", "--force").exit_code == 2
    assert momdp("import", "table.csv", "--out", out, "--force").exit_code == 0
    assert md.load(out) == md.loads(SPEC)
