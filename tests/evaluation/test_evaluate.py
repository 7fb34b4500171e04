import pickle

import numpy as np
import pytest

import momdp_dsl as md
from momdp_dsl.model import compiled as subjects
from momdp_dsl.policies.controller import ControllerPolicy, stationary_controllers


def always(action, *observations):
    return ControllerPolicy(stationary_controllers(np.array(observations), np.full((1, len(observations)), action)), 0)


def test_an_unseen_state_gets_the_first_offered_action():
    assert md.evaluate("space_traders", always(2, [0])) == pytest.approx([0.85, 8.5])


def test_a_policy_that_never_ends_has_no_value():
    for utility in (None, "prize"):
        with pytest.raises(md.MomdpError, match="may never end"):
            md.evaluate("retry_or_wait", always(0, [0]), utility)


def test_a_policy_for_another_spec_is_refused():
    with pytest.raises(md.MomdpError, match="does not fit"):
        md.evaluate("terrain", always(0, [0]))


def test_a_model_too_large_to_build_is_simulated_and_labelled(monkeypatch):
    result = md.solve("workshop", epsilon="5%")
    monkeypatch.setattr(subjects, "MAX_STATES_FOR_SCORING", 2)
    worth = md.evaluate("workshop", result.policies[5])
    assert worth.evaluation == "monte carlo"
    assert (worth.standard_error > 0).all()
    assert (np.abs(worth - result.front[5]) < 4 * worth.standard_error).all()
    learned = md.solve("space_traders", "pq", steps=5000, constants={"horizon": 2})
    assert learned.evaluation == "exact"
    learned = md.solve("inventory", "pq", steps=5000, set_size=8)
    assert (learned.evaluation, learned.states, learned.standard_error.shape) == (
        "monte carlo",
        None,
        learned.front.shape,
    )
    assert "Monte Carlo" in str(learned)


@pytest.mark.parametrize("algo", ["exact", "convex", "esr"])
def test_results_pickle(algo):
    result = md.solve("orchard", algo)
    copy = pickle.loads(pickle.dumps(result))
    assert md.evaluate(copy.spec, copy.policies[-1]).tolist() == md.evaluate("orchard", result.policies[-1]).tolist()


def test_the_environment_knows_its_true_front():
    assert np.array(md.make_env("deep_sea_treasure").pareto_front(1.0))[[0, -1]].tolist() == [[1, -1], [124, -19]]
    with pytest.warns(UserWarning, match="not exact"):
        md.make_env("endless_segment").pareto_front(0.5)
