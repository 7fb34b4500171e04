import os

from hypothesis import HealthCheck, settings

EXAMPLES = 60

_seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("ci", _seeded, max_examples=EXAMPLES)
settings.register_profile("long", _seeded, max_examples=100 * EXAMPLES)
settings.load_profile(os.environ.get("MOMDP_TEST_PROFILE", "ci"))
