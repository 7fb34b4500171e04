import os
import time
from itertools import islice

from benchmarks import fuzz, limits


def test_mutated_specs_give_a_result_or_a_diagnostic():
    found = list(fuzz.outcomes(islice(fuzz.inputs(0), 600)))
    assert [outcome for outcome in found if outcome[1] not in fuzz.HARMLESS] == []
    assert 100 < sum(kind == "result" for _, kind, _, _ in found) < 500


def misbehave(text):
    {"crash": lambda: os._exit(1), "hang": lambda: time.sleep(600), "traceback": lambda: 1 / 0}.get(text, int)()


def test_the_fuzzer_sees_each_kind_of_failure():
    kinds = ["traceback", "crash", "result"]
    assert [kind for _, kind, _, _ in fuzz.outcomes(kinds, misbehave)] == kinds
    assert [kind for _, kind, _, _ in fuzz.outcomes(["hang"], misbehave, patience=0.5)] == ["hang"]


def test_hostile_specs_are_refused_under_a_memory_cap():
    for name, kind, message, _ in limits.measured({name: text for name, (text, _) in limits.HOSTILE.items()}):
        says = limits.HOSTILE[name][1]
        assert kind in (("limit", "diagnostic") if says else ("result",)), (name, message)
        assert says is None or (says in message and "fix: " in message), (name, message)
