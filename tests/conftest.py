import os
import signal
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

from momdp_dsl.model import compiled

EXAMPLES = 60

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hypothesis also draws the constants that it finds in imported source, which would tie examples to the order of tests.
with suppress(ImportError):  # its lowest pin draws none
    from hypothesis.internal.conjecture import providers

    providers._get_local_constants = lambda: providers._local_constants

_seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("ci", _seeded, max_examples=EXAMPLES)
settings.register_profile("long", _seeded, max_examples=100 * EXAMPLES)
settings.load_profile(os.environ.get("MOMDP_TEST_PROFILE", "ci"))


@pytest.fixture(autouse=True)
def _no_model_from_another_test():
    """Some tests lower the limits under which a model is built."""
    compiled.recent.clear()
