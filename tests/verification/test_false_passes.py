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
    (check,) = md.verify(CLIFF, agent=lambda env, utility: lambda observation: 1).checks
    assert "up to (14) short, where (30.18) is allowed" in check.notes[0]


def test_an_agent_must_choose_its_one_policy_for_a_utility():
    (check,) = md.verify(CLIFF, agent=lambda env, utility: [lambda _, a=action: a for action in range(3)]).checks
    assert check.verdict == "fail"
    assert "3 policies for one utility" in check.summary
