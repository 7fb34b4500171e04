import re

import pytest

import momdp_dsl as md
from momdp_dsl.language.loading import bundled
from tests.commands import momdp

MOST_STATES_FOR_PQ = 2_000


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_spec_keeps_its_promises_and_pq_learns_it(name):
    is_small, has_expectations = md.check(name).states <= MOST_STATES_FOR_PQ, bool(md.load(name).expectations)
    assert has_expectations or not md.solve(name, epsilon="1%").exact
    if is_small or has_expectations:
        outcome = momdp("verify", name, *["--algo", "pq"] * is_small)
        assert outcome.exit_code == 0, outcome.stdout + outcome.stderr
        assert ("pq, seed 0" in outcome.stdout) == is_small


def test_thirty_steps_do_not_learn_deep_sea_treasure():
    outcome = momdp("verify", "deep_sea_treasure", "--algo", "pq", "--steps", 30)
    assert outcome.exit_code == 1
    assert re.search(r"missing: .*\(124, 19\)", outcome.stdout)
    assert "repeat: momdp verify deep_sea_treasure --algo pq --steps 30 --seed 0" in outcome.stdout


@pytest.mark.parametrize(
    "name", ["deep_sea_treasure", "space_traders", "resource_gathering", "drifting_treasure", "inventory", "fruit_tree"]
)
def test_changing_any_digit_of_a_claim_fails(name, tmp_path):
    text = bundled()[name].read_text("utf-8")
    claims = re.finditer(r"^expect .*?(?= within|$)", text, re.MULTILINE)
    places = [place for claim in claims for place in range(*claim.span()) if text[place].isdigit()]
    assert places
    for place in places:
        changed = str(int(text[place]) + 1) if text[place] != "9" else "8"
        (tmp_path / "changed.momdp").write_text(text[:place] + changed + text[place + 1 :], "utf-8")
        assert momdp("verify", tmp_path).exit_code == 1, text[place - 20 : place + 1]
