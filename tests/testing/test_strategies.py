import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument
from hypothesis.vendor.pretty import pretty

import momdp_dsl as md
from momdp_dsl.language import syntax
from momdp_dsl.language.spec import Outcome
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.testing import programs, specs, tables

FEATURES = ["chance", "cycles", "horizon", "discount", "ties", "guards", "utilities"]
SWITCHES = st.fixed_dictionaries(
    dict.fromkeys(FEATURES, st.booleans())
    | {"max_states": st.integers(1, 6), "max_actions": st.integers(1, 3), "objectives": st.integers(1, 4)}
)


def features_of(spec):
    checked, nodes = md.check(spec), list(syntax.walk(spec))
    vectors = [node.vector.value for node in nodes if isinstance(node, syntax.Reward)]
    vectors += [node.reward.value for node in nodes if isinstance(node, Outcome) and node.reward]
    return {
        "chance": checked.stochastic,
        "cycles": checked.cyclic,
        "horizon": checked.horizon is not None,
        "discount": checked.discount < 1,
        "ties": any(len(set(column)) < len(column) for column in zip(*vectors, strict=True)),
        "guards": (np.diff(CompiledSpec(spec).model.choice_start) < checked.actions).any(),
        "utilities": bool(spec.utilities),
    }


@pytest.mark.parametrize("form", [tables, programs])
@given(data=st.data(), switches=SWITCHES)
def test_every_spec_obeys_its_switches_and_has_a_ground_truth(form, data, switches):
    spec = data.draw(form(**switches))
    checked = md.check(spec)
    assert (spec.table is not None) == (form is tables)
    assert checked.states <= switches["max_states"]
    assert checked.actions <= switches["max_actions"]
    assert len(checked.objectives) == switches["objectives"]
    assert not [name for name, is_there in features_of(spec).items() if is_there and not switches[name]]
    assert len(md.solve(spec, "convex").front)
    if switches["utilities"] and (switches["horizon"] or not switches["cycles"]):
        assert md.solve(spec, "esr").utility_name == "u"
    assert md.loads(md.dumps(spec)) == spec == eval(pretty(spec))


@pytest.mark.parametrize("form", [tables, programs])
@pytest.mark.parametrize("feature", FEATURES)
def test_each_feature_appears_and_shrinks_to_a_few_lines(form, feature):
    strategy = form(**dict.fromkeys(FEATURES, False) | {feature: True})
    spec = find(strategy, lambda spec: features_of(spec)[feature], settings=settings(max_examples=500))
    assert len([line for line in spec.source.splitlines() if line]) <= 10, spec.source


@given(specs(horizon=2, discount=0.3, cycles=True))
@settings(max_examples=10)
def test_numbers_fix_the_horizon_and_the_discount(spec):
    assert (spec.meaning.horizon, spec.meaning.discount) == (2, 0.3)


@pytest.mark.parametrize("bad", [{"max_states": 0}, {"objectives": (3, 2)}, {"discount": 0}, {"horizon": 1.5}])
def test_switches_that_allow_nothing_are_refused(bad):
    with pytest.raises(InvalidArgument):
        specs(**bad)
