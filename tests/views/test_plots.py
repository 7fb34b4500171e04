import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.results.distribution import Distribution
from momdp_dsl.results.records import LearnedUtilityResult
from momdp_dsl.views import ground_truth
from tests.commands import momdp
from tests.views import awkward


def drawn(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def title(figure):
    return figure.get_suptitle().replace("\n", " ")


def test_two_objectives_show_the_points_the_hull_and_which_way_is_better():
    result = md.solve("space_traders")
    (axes,) = md.plot(result).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("success (higher is better)", "time (lower is better)")
    assert np.array_equal(drawn(axes)["exact Pareto front"], result.front)
    assert np.allclose(drawn(axes)["convex hull"], [(0.7225, 0), (0.85, 8.5), (1, 22)])


@pytest.mark.parametrize(
    ("name", "constants", "algo"), [("drifting_treasure", {"columns": 6}, "exact"), ("workshop", {}, "convex")]
)
def test_the_band_of_a_bounded_front_holds_the_true_front(name, constants, algo):
    truth, bounded = (md.solve(name, algo, constants=constants, epsilon=epsilon) for epsilon in (0, "5%"))
    (band,) = md.plot(bounded).axes[0].patches
    inside = truth.front[
        (truth.front > bounded.front[0] + 1e-3).all(1) & (truth.front < bounded.front[-1] - 1e-3).all(1)
    ]
    assert len(inside)
    # Its edges belong to the band: reported points lie on the inner one, and a tight bound puts one on the outer.
    nudge, contains = np.array([1e-9, -1e-9]), band.get_path().contains_points
    assert (contains(inside + nudge) | contains(inside - nudge)).all()
    assert not contains(bounded.front + bounded.epsilon * [1.01, -1.01]).any()


def test_more_objectives_are_drawn_in_pairs_or_in_parallel():
    three, six = md.solve("resource_gathering"), md.solve("fruit_tree")
    panels = [drawn(axes)["exact Pareto front"].tolist() for axes in md.plot(three).axes]
    assert panels == [three.front[:, pair].tolist() for pair in ([0, 1], [0, 2], [1, 2])]
    assert len(md.plot(six).axes[0].collections[0].get_segments()) == len(six.front)
    heights = np.array(md.plot(three, kind="parallel").axes[0].collections[0].get_segments())[:, :, 1]
    assert heights[three.front[:, 0].argmin(), 0] == heights[three.front[:, 1].argmax(), 1] == 1  # best is up


def test_a_learner_is_drawn_over_the_truth():
    learned = md.solve("deep_sea_treasure", "pq", steps=150, seed=0)
    lines = drawn(md.plot(learned).axes[0])
    assert len(learned.front) < len(lines["exact Pareto front"]) == 10
    assert np.array_equal(lines["learned policies, true worth"], learned.front)
    assert "exact Pareto front" not in drawn(md.plot(learned, truth=False).axes[0])


def test_a_truth_that_is_bounded_or_absent_is_called_so(monkeypatch):
    learned = md.solve("workshop", "pq", steps=300, seed=0)
    assert "only bounded: epsilon" in title(md.plot(learned, truth=md.solve("workshop", epsilon="10%")))
    assert "No ground truth is shown: the environment has no spec" in title(md.plot(awkward.result_without_spec()))
    monkeypatch.setattr(ground_truth, "MOST_TRANSITIONS", 10)
    assert "No ground truth is shown: the model is too large" in title(md.plot(learned))


def test_a_learner_with_no_ending_policy_still_gets_a_plot_and_a_report(tmp_path):
    learned = md.solve(md.loads(awkward.ENDLESS), "pq", steps=100, seed=0)
    assert "If the spec cannot end" in str(learned)
    assert "No ground truth" in title(md.plot(learned, tmp_path / "empty.png"))
    md.report(learned, tmp_path / "empty.html")


def test_a_learned_utility_shows_its_curve_and_believed_against_true_returns():
    solved = md.solve("make_amends", "esr")
    curve = np.array([[10, np.nan, 0.2], [20, 0.5, 0.9]])
    learned = LearnedUtilityResult(
        **vars(solved) | {"algo": "cdqn", "exact": False},
        **{"steps": 20, "episodes": 10, "seed": 0, "evaluation": "exact", "unending": 0, "epsilon": None},
        **{"standard_error": None, "method": "", "device": "cpu", "estimates": 0.9, "curve": curve},
        estimated_distribution=Distribution(np.array([[0.0, 2], [1, 1]]), np.array([0.25, 0.75])),
    )
    learning, ann, _ = md.plot(learned).axes
    assert drawn(learning)["learner's estimate"].tolist() == [[10, 0.2], [20, 0.9]]
    assert drawn(learning)["exact optimum"][0, 1] == solved.utility
    assert {bars.get_label(): bars.datavalues.tolist() for bars in ann.containers} == {
        "an optimal policy's returns": [0, 1],
        "true returns": [0, 1],
        "believed returns": [0.25, 0.75],
    }


@pytest.mark.parametrize(("name", "signature"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_solve_writes_the_format_that_the_name_asks_for(name, signature, tmp_path):
    assert momdp("solve", "space_traders", "--plot", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_dollars_start_no_formula_and_one_objective_is_enough(tmp_path):
    result = replace(md.solve(md.loads("maximize a\naction go { a += 1; end }")), objectives=[awkward.FORMULA])
    md.plot(result, tmp_path / "plot.svg")
    ElementTree.parse(tmp_path / "plot.svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "front.jpg"}, "end it in .png, .svg or .pdf"),
        ({"path": f"{__file__}/front.png"}, "cannot write"),
        ({"kind": "pie"}, "no kind of plot"),
        ({"truth": "yes"}, "True, False or a solver's result"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(md.MomdpError, match=message):
        md.plot(md.solve("space_traders"), **options)


def test_a_notebook_gets_a_picture_and_a_short_table_with_names_as_text():
    result = replace(md.solve("drifting_treasure", constants={"columns": 5}), objectives=[awkward.IMAGE, "time"])
    html = result._repr_html_()
    assert html.count("<img") == 1
    assert "&lt;img src=x" in html
    assert html.count("<tr>") == 16


def test_a_long_front_prints_a_small_plot_and_a_short_one_does_not():
    lines = str(md.solve("drifting_treasure", constants={"columns": 5})).splitlines()
    plot = [line.partition("|")[2] for line in lines if "|" in line]
    assert len(lines) < 40
    assert (plot[-1][0], plot[0][59]) == ("*", "*")
    assert plot[0][0] == " "
    assert "|" not in str(md.solve("space_traders"))


def test_libraries_are_imported_only_to_draw_and_pyplot_never():
    script = """
import sys, momdp_dsl as md
str(md.graph("space_traders"))
assert not {"matplotlib", "plotly"} & set(sys.modules)
md.plot(md.solve("space_traders"))._repr_png_()
assert not {"matplotlib.pyplot", "plotly"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
