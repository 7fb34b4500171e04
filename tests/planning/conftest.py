import pytest

from momdp_dsl.planning import ceilings, values
from momdp_dsl.planning.arithmetic import DOUBLES


@pytest.fixture
def first_rung(monkeypatch):
    """Otherwise elimination and decimals would make up for any fault in what comes before them."""
    for module in (ceilings, values):
        monkeypatch.setattr(module, "ladder", lambda edges: [DOUBLES])


@pytest.fixture
def watch(monkeypatch):
    """`watch(owner, name)` gives a list that gets the arguments and the answer of each call of that function."""

    def watching(owner, name):
        function, calls = getattr(owner, name), []

        def watched(*arguments):
            answer = function(*arguments)
            calls.append((arguments, answer))
            return answer

        monkeypatch.setattr(owner, name, watched)
        return calls

    return watching
