import pytest

import momdp_dsl as md

CLIFF = md.loads("""
    maximize gold; minimize time
    action good { gold += 10; time += 1; end }
    action lazy { time += 5; end }
    action cliff { gold -= 1000; time += 500; end }
    utility net = gold - time
""")


def test_a_ruinous_action_does_not_widen_the_tolerance_on_a_front():
    assert not md.verify(CLIFF, agent=lambda env: lambda observation: 1).passed
    assert md.verify(CLIFF, agent=lambda env: lambda observation: 0).passed


def test_a_pass_gives_its_shortfall_in_the_specs_units():
    (check,) = md.verify(CLIFF, agent=lambda env, utility: lambda observation: 1, tolerance=0.5, within=10).checks
    assert "up to (4) short, where (4.5) is allowed" in check.notes[0]


@pytest.mark.parametrize("ruin", ["", "gold -= 1e6; time += 500", "gold += 11; time += 1e6"])
@pytest.mark.parametrize(
    ("utility", "regret", "scale"),
    [
        ("gold - time", 3, 9),
        ("1000 + gold - time", 3, 9),  # a constant does not count
        ("gold - time - (1000 if time == 0 else 0)", 3, 9),  # nor does a penalty for earning nothing
        ("gold / time", 6, 10),  # a return of zero has no utility
        ("-abs(gold - 10 * time) / 1000", 0.012, 0.012),  # the best is worth no more than a return of zero
    ],
)
def test_a_ruinous_action_does_not_widen_a_utilitys_range(utility, regret, scale, ruin):
    spec = md.loads(f"""
        maximize gold; minimize time; utility u = {utility}
        action fair {{ gold += 8; time += 2; end }}
        action good {{ gold += 10; time += 1; end }}
        action ruin {{ {ruin or "gold += 8; time += 2"}; end }}
    """)
    (check,) = md.verify(spec, agent=lambda env, utility: lambda observation: 0).checks
    assert (check.verdict, check.gap) == ("fail", pytest.approx(regret / scale))


def test_an_agent_must_choose_its_one_policy_for_a_utility():
    (check,) = md.verify(CLIFF, agent=lambda env, utility: [lambda _, a=action: a for action in range(3)]).checks
    assert check.verdict == "fail"
    assert "3 policies for one utility" in check.summary
