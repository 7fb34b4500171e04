import pickle

import pytest

from momdp_dsl.compiler.lowering import compile_spec
from momdp_dsl.language.diagnostics import SpecError
from momdp_dsl.language.loading import bundled, load, loads
from momdp_dsl.model.build import build_model
from tests.language.bad_specs import BAD_SPECS, PROGRAM, WARNED_SPECS


def warnings_of(spec):
    program = compile_spec(spec)
    return [*program.warnings, *build_model(program).warnings]


@pytest.mark.parametrize("name", BAD_SPECS)
def test_an_error_names_its_place_cause_and_fix(name, tmp_path):
    bad, path = BAD_SPECS[name], tmp_path / "bad.momdp"
    path.write_bytes(bad.content)
    spec = load(path) if bad.at_run_time else None
    with pytest.raises(SpecError) as caught:
        build_model(compile_spec(spec)) if spec else load(path)
    found, message = caught.value.diagnostic, str(caught.value)
    for words in bad.says:
        assert words in message
    assert (found.line, found.column, found.width) == bad.place, message
    assert message.startswith(f"{path}:{found.line}:{found.column}: error: ")
    assert message.splitlines()[-1].startswith("  fix: ")


@pytest.mark.parametrize("name", WARNED_SPECS)
def test_a_warning_names_its_place_and_cause(name):
    warned = WARNED_SPECS[name]
    (found,) = warnings_of(loads(warned.text))
    assert found.severity == "warning"
    assert all(words in str(found) for words in warned.says)
    assert (found.line, found.column, found.width) == warned.place


@pytest.mark.parametrize("name", bundled())
def test_bundled_specs_have_no_warnings(name):
    assert warnings_of(load(name)) == []


def test_a_run_time_error_in_full():
    text = PROGRAM + "action creep { x += 1 }\naction leap when x == 0 { x = 2 }"
    with pytest.raises(SpecError) as caught:
        build_model(compile_spec(loads(text, name="walk.momdp")))
    assert str(caught.value).splitlines() == [
        "walk.momdp:4:16: error: when the step finishes, `x` is 4, outside its domain 0..3",
        "  4 | action creep { x += 1 }",
        "    |                ^^^^^^",
        "  state: x=3",
        "  action: creep",
        "  shortest path from the start:",
        "    x=0: leap",
        "    x=2: creep",
        "  fix: keep it in range with `clamp`, `min` or a guard, or widen the domain",
    ]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_long_path_is_cut_in_the_middle():
    with pytest.raises(SpecError, match=r"x=5: go\n    \.\.\. 988 more steps\n    x=994: go"):
        build_model(compile_spec(loads("maximize a\nvar x: 0..1000 = 0\naction go { x += 1 }")))


def test_control_characters_are_spelled_out_and_the_caret_still_fits():
    with pytest.raises(SpecError) as caught:
        loads('maximize a\naction go {\tlet s = "\x1b[2J\u202e漢"; a += nope }', name="a\x07.momdp")
    _, line, caret, _ = lines = str(caught.value).split("\n")
    assert all(text.isprintable() for text in lines)
    assert caret.index("^") == line.index("nope") + 1  # 漢 is two columns wide


def test_a_long_line_is_shown_around_the_caret():
    with pytest.raises(SpecError) as caught:
        loads("maximize a\naction go { a += " + "1 + " * 5000 + "nope" + " + 1" * 5000 + " }")
    _, line, caret, _ = str(caught.value).split("\n")
    assert len(line) < 200
    assert caret.index("^") == line.index("nope")
