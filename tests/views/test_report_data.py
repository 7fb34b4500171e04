"""What the report's page is given, checked without a browser."""

import pytest

import momdp_dsl as md
from tests.views.pages import page_data, worths_in


@pytest.mark.parametrize(("algo", "options"), [("exact", {}), ("convex", {}), ("pq", {"steps": 2000})])
@pytest.mark.parametrize("name", ["space_traders", "resource_gathering", "home_battery"])
def test_each_point_is_shown_with_its_own_policy(name, algo, options, tmp_path):
    result = md.solve(name, algo, **options)
    assert worths_in(page_data(result, tmp_path / "page.html")["chain"]) == pytest.approx(result.front)
