"""Storm loads what `export` writes, and finds the same optima."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import momdp_dsl as md
from momdp_dsl.testing import specs

pytestmark = pytest.mark.peers

BUNDLED = [
    ("deep_sea_treasure", {}),
    ("deep_sea_treasure", {"discount": 0.9}),
    ("space_traders", {}),
    ("resource_gathering", {}),
    ("fruit_tree", {}),
    ("inventory", {}),
    ("last_step", {}),
    ("workshop", {}),
    ("terrain", {"size": 5, "slip": 0.1}),
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("storm") / "model.drn"


def storm_optimum(file, objectives, weights):
    """The best weighted sum, as the least cost of reaching `end`."""
    import stormpy

    model = stormpy.build_model_from_drn[float](str(file))
    cost = np.zeros(model.nr_choices)
    for name, weight in zip(objectives, weights, strict=True):
        rewards = model.get_reward_model(name)
        if rewards.has_state_action_rewards:  # Storm drops those that are all zero
            cost -= weight * np.array(rewards.state_action_rewards)
    model.add_reward_model("weighted", type(rewards)(optional_state_action_reward_vector=cost.tolist()))
    environment = stormpy.environments.default(model)
    solver = environment.solver().min_max()
    # With its default settings, Storm stops early on negative costs.
    solver.method, solver.relative_termination_criterion = type(solver.method).VALUE_ITERATION, False
    solver.precision = stormpy.Rational(1e-9)
    (query,) = stormpy.parse_properties('R{"weighted"}min=? [F "end"]')
    found = stormpy.model_checking(model, query, environment=environment)
    (initial,) = model.initial_states
    return -found.get_value(initial)


def assert_storm_agrees(spec, file):
    md.export(spec, file)
    ours = md.solve(spec, "convex", epsilon=1e-6)
    signs = np.where(np.array(ours.senses) == "maximize", 1, -1)
    for weights in np.vstack([np.eye(len(signs)), np.random.default_rng(0).dirichlet(np.ones(len(signs)), 5)]) * signs:
        best = (ours.front @ weights).max()
        assert storm_optimum(file, ours.objectives, weights) == pytest.approx(best, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(("name", "constants"), BUNDLED)
def test_storm_agrees_on_a_bundled_spec(name, constants, file):
    assert_storm_agrees(md.load(name, constants), file)


@given(specs())
def test_storm_agrees_on_a_random_spec(file, spec):
    assert_storm_agrees(spec, file)


def test_storm_reads_awkward_names(file):
    import stormpy

    spec = md.loads(
        'maximize größe\nstates "a\tb", z\nactions "go [far]", ""\nstart "a\tb"\nterminal z\n'
        '"a\tb", "go [far]" -> z reward [2]\n"a\tb", "" -> z reward [3]'
    )
    md.export(spec, file)
    assert stormpy.build_model_from_drn[float](str(file)).nr_choices == 3
    assert storm_optimum(file, ["größe"], [1]) == 3


VOYAGE = """
maximize delivered
minimize hours
states port, sea, harbour
actions wait, coast, cross
start port
terminal harbour
port, wait -> port
sea, wait -> sea
port, coast -> harbour reward (1, 30)
"""


@pytest.mark.parametrize(
    ("rows", "front"),
    [
        (
            "port, cross -> sea reward (0, 4)\nsea, cross -> 0.1: harbour reward (0, 2) | 0.9: harbour reward (1, 5)",
            [[0.9, 8.7], [1, 30]],
        ),
        ("port, cross -> harbour reward (-3, 4)", [[-3, 4], [1, 30]]),
        ("port, cross -> 0.5: sea reward (5, 4) | 0.5: harbour", [[1, 30]]),
    ],
    ids=["a risk", "a loss", "a jackpot that may never end"],
)
def test_the_documented_query_leaves_out_policies_that_never_end(rows, front, file):
    import stormpy

    spec = md.loads(VOYAGE + rows)
    md.export(spec, file)
    page = (Path(__file__).parents[2] / "docs/exchange.md").read_text("utf-8")
    (query,) = stormpy.parse_properties(re.search(r"^multi\(R.*", page, re.MULTILINE)[0])
    model = stormpy.build_model_from_drn[float](str(file))
    environment = stormpy.environments.default(model)
    environment.solver().force_soundness = False
    found = stormpy.model_checking(model, query, environment=environment)
    vertices = np.unique(np.round(found.get_under_approximation().vertices, 3), axis=0)
    assert vertices[vertices[:, 2] == 1, :2].tolist() == md.solve(spec, "convex").front.round(3).tolist() == front


def test_storms_multi_objective_query_sees_the_discount(file):
    import stormpy

    md.export("deep_sea_treasure", file, constants={"discount": 0.9})
    (query,) = stormpy.parse_properties('multi(R{"treasure"}max=? [F "end"], R{"time"}<=9 [F "end"])')
    found = stormpy.model_checking(stormpy.build_model_from_drn[float](str(file)), query)
    assert found.get_value(0) == pytest.approx(124 * 0.9**18, abs=1e-3)  # the farthest treasure, found in step 19
