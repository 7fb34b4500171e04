import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.views.layout import lay_out
from tests.commands import momdp
from tests.views import awkward


def arrows(diagram):
    """By the text of their ends."""
    texts = [" ".join(box.lines) for box in diagram.boxes]
    return {(texts[source], texts[target]): lines for source, target, lines in diagram.arrows}


def states(diagram):
    return [box.lines for box in diagram.boxes if box.kind == "state"]


def test_a_model_shows_every_outcome_in_the_users_signs():
    diagram = md.graph("space_traders")
    assert diagram.cut_off is None
    assert arrows(diagram)["home", "planet"] == ["indirect  (0, 12)", "direct  0.9  (0, 6)", "teleport  0.85"]
    assert arrows(diagram)["home", "end"] == ["direct  0.1  (0, 1)", "teleport  0.15"]
    assert len(arrows(diagram)["planet", "end"]) == 5


def test_a_policy_shows_only_what_it_does(tmp_path):
    md.solve("space_traders").save(tmp_path / "saved")
    for source in ("space_traders", tmp_path / "saved"):
        assert states(md.graph(source, point=3)) == [["home", "→ direct"], ["planet", "→ indirect"]]


def test_a_policy_with_memory_has_a_box_for_each_visit():
    result = md.solve("resource_gathering")
    visits = [[lines[0] for lines in states(md.graph(result, point=point))] for point in range(len(result.front))]
    assert any(len(set(each)) < len(each) for each in visits)


def test_a_policy_for_a_utility_tells_the_rewards_so_far_apart():
    assert states(md.graph(md.solve("make_amends", "esr")))[1:] == [
        ["second", "so far (0, 1)", "→ pay_ann"],
        ["second", "so far (1, 0)", "→ pay_bob"],
    ]


def test_a_large_model_is_cut_off_and_says_so():
    outcome = momdp("graph", "deep_sea_treasure", "--max-states", 5)
    assert outcome.stdout.count('label="row=') == 5
    for text in (outcome.stdout, outcome.stderr):
        assert re.search("Cut off: 5 states shown.*the model has 51 states", text)
    assert md.graph("deep_sea_treasure", max_states=51).cut_off is None


def test_a_model_too_large_to_enumerate_is_drawn_too():
    diagram = md.graph("terrain", constants={"size": 5_000}, max_states=6)
    assert len(states(diagram)) == 6
    assert "at least" in diagram.cut_off


def test_a_wide_choice_keeps_the_picture_small():
    spec = md.loads("maximize a\nvar x: 0..500 = 0\nterminal when x > 400\naction go(n: 1..500) { x = n; a += n }")
    diagram = md.graph(spec)
    assert len(diagram.arrows) <= 21 * 10
    assert max(len(arrow.lines) for arrow in diagram.arrows) == 8
    assert diagram.cut_off


def test_names_stay_text_in_dot_and_in_the_picture(tmp_path):
    md.graph(awkward.spec(), tmp_path / "model.dot")
    dot = (tmp_path / "model.dot").read_text()
    assert 'label="</script><b>&amp;amp;"' in dot
    assert r'label="cost $\\frac{ \"a\" $  0.5  (0, 1)"' in dot
    md.graph(awkward.spec(), tmp_path / "model.svg")
    assert not [node for node in ElementTree.parse(tmp_path / "model.svg").iter() if node.tag.endswith(("img", "}b"))]


@pytest.mark.parametrize("seed", range(5))
def test_no_box_or_label_covers_another(seed):
    random = np.random.default_rng(seed)
    tree = [(int(random.integers(box)), box) for box in range(1, 12)]
    links = list({*tree, *map(tuple, random.integers(1, 12, (15, 2)).tolist())})
    layout = lay_out(random.uniform(5, 90, (12, 2)), links, random.uniform(5, 90, (len(links), 2)))
    for a, b in combinations(range(len(layout.centres)), 2):
        assert (abs(layout.centres[a] - layout.centres[b]) >= (layout.sizes[a] + layout.sizes[b]) / 2).any()
    assert [(route[0], route[-1]) for route in layout.routes] == links


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("graph space_traders --point 5", "there is no point 5"),
        ("graph space_traders --max-states 0", "from 1 up"),
        ("graph space_traders --out model.txt", "end it in .dot, .gv, .png, .svg or .pdf"),
        ("graph terrain --set size=30 --max-states 500 --out model.png", "write a .dot file"),
        ("graph saved", "name one with --point"),
        ("graph saved --point 1 --set discount=0.5", "--set goes with a spec"),
        ("report saved --out saved", "end it in .html or .htm"),
        ("report missing --out page.html", "cannot read missing"),
    ],
)
def test_bad_requests_are_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    md.solve("space_traders").save("saved")
    outcome = momdp(*arguments.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_a_result_without_a_spec_has_no_graph():
    with pytest.raises(md.MomdpError, match="no spec"):
        md.graph(awkward.result_without_spec(), point=0)
