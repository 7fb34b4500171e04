"""The report in a browser."""

from contextlib import contextmanager

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.model.compiled import compiled_spec
from momdp_dsl.picking.tables import policy_table
from momdp_dsl.views import report_policies
from tests.views import awkward
from tests.views.browser import chromium, opened

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def report_of(tmp_path_factory):
    with chromium() as browser:

        @contextmanager
        def report(result):
            path = tmp_path_factory.mktemp("report") / "report.html"
            md.report(result, path)
            with opened(browser, path) as page:
                yield page

        yield report


def rows(page, table):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"#{table} tbody tr", cells)


def means_and_deviations(page):
    return np.array([row[1:3] for row in rows(page, "spread")], float).T


def marks(page):
    return page.locator("#scatter .trace").nth(-2).locator(".point")


def click_mark(page, place):
    box = marks(page).nth(place).bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.wait_for_selector("#scatter .hovertext")
    page.mouse.click(x, y)


def go_to(page, point):
    page.fill("#index", str(point))
    page.press("#index", "Enter")


@pytest.mark.parametrize("has_room", [True, False], ids=["worked out in the page", "worked out beforehand"])
def test_a_click_shows_the_policy_and_its_spread_with_names_as_text(report_of, has_room, monkeypatch):
    if not has_room:
        monkeypatch.setattr(report_policies, "MOST_TRANSITIONS", 3)
    with report_of(md.solve(awkward.spec())) as page:
        click_mark(page, 2)
        assert page.inner_text("#chosen") == "Point 2"
        assert rows(page, "policy") == [[awkward.IMAGE, awkward.FORMULA], [awkward.SCRIPT, "<u>wait</u>"]]
        assert rows(page, "spread") == [["gain", "4", "4", "0", "0", "8"], ["time", "3", "3", "0", "0", "6"]]
        assert page.inner_text("#spread-note").startswith("Exact")
        assert page.title() == page.inner_text("h1") == awkward.NAME
        assert page.text_content("#source") == awkward.TEXT
        assert page.locator("body :is(img, b, u, i)").count() == 0

        page.get_by_label("time at most").fill("1.5")
        assert [row[0] for row in rows(page, "points")] == ["0", "1"]
        assert marks(page).count() == 2
        assert rows(page, "policy") == [[awkward.IMAGE, "<u>wait</u>"]]
        page.get_by_label("gain at least").fill("3")
        assert page.inner_text("#matching").startswith("0 of 3")


def test_every_point_of_a_long_front_can_be_reached(report_of):
    result = md.solve("drifting_treasure", constants={"columns": 6})
    with report_of(result) as page:
        assert marks(page).count() <= 1_200
        for point in (0, 12_345, 31_287):
            go_to(page, point)
            returns, probabilities = md.return_distribution(result.spec, result.policies[point])
            deviation = np.sqrt(probabilities @ (returns - result.front[point]) ** 2)
            assert np.allclose(means_and_deviations(page), [result.front[point], deviation], rtol=1e-4)
            table = policy_table(compiled_spec(result.spec), result.policies[point])
            action = table.header.index("action") - len(table.header)
            assert [row[action] for row in rows(page, "policy")] == [row[action] for row in table.rows]

        low, high = result.front[[19_997, 20_003]].tolist()
        zoom = "([x, y]) => Plotly.relayout('scatter', {'xaxis.range': x, 'yaxis.range': y})"
        page.evaluate(zoom, list(map(list, zip(low, high, strict=True))))
        assert marks(page).count() == 7
        click_mark(page, 3)
        assert page.inner_text("#chosen") == "Point 20000"
        page.locator("#scatter .nsewdrag").dblclick(position={"x": 20, "y": 20}, force=True, delay=20)
        page.wait_for_selector("#drawn:has-text('31,288 points')")


def test_a_spread_that_is_too_large_to_enumerate_is_sampled_and_says_so(report_of):
    result = md.solve("workshop", epsilon="5%")
    with report_of(result) as page:
        go_to(page, 3)
        words = page.inner_text("#spread-note").split()
        assert words[0] == "Sampled,"
        mean, deviation = means_and_deviations(page)
        assert (abs(mean - result.front[3]) < 4 * deviation / int(words[2].replace(",", "")) ** 0.5).all()


def test_a_policy_for_a_utility_shows_the_reward_so_far(report_of):
    with report_of(md.solve("make_amends", "esr")) as page:
        assert "ann so far" in page.inner_text("#policy")
        assert means_and_deviations(page).tolist() == [[1, 1], [0, 0]]


def test_a_result_without_a_spec_shows_its_front_and_says_what_is_missing(report_of):
    with report_of(awkward.result_without_spec()) as page:
        assert marks(page).count() == 2
        assert "no spec" in page.inner_text("#policy-note")


def test_each_vertex_of_a_convex_front_has_its_own_policy(report_of):
    with report_of(md.solve("space_traders", "convex")) as page:
        go_to(page, 2)
        assert rows(page, "policy") == [["home", "indirect"], ["planet", "indirect"]]
        assert means_and_deviations(page)[0].tolist() == [1, 22]
