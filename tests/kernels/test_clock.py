from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from momdp_dsl.kernels import jit


@pytest.fixture
def clock(monkeypatch):
    """A clock of its own, on which a second passes with each look at the time."""
    seconds, own = count(), jit._Clock()
    monkeypatch.setattr(jit, "perf_counter", lambda: next(seconds))
    monkeypatch.setattr(jit, "off_the_clock", own.paused)
    return own


def test_another_thread_never_sees_compiling_turn_the_clock_back(clock, scratch):
    scratch.write(doubling="@kernel\ndef double(number):\n    return 2 * number")
    readings = [clock.read()]
    with ThreadPoolExecutor(1) as other:
        with jit.on_compile(lambda: readings.extend(other.submit(clock.read).result() for _ in range(3))):
            scratch.fresh("doubling").double(3)
        readings += [other.submit(clock.read).result(), clock.read()]
    assert readings == [0, 1, 1, 1, 2, 3]


def test_pauses_may_overlap_and_end_with_an_exception(clock):
    first = clock.paused()
    first.__enter__()
    with pytest.raises(KeyboardInterrupt), clock.paused():  # noqa: PT012
        first.__exit__(None, None, None)
        assert [clock.read(), clock.read()] == [0, 0]
        raise KeyboardInterrupt
    assert [clock.read(), clock.read()] == [1, 2]
