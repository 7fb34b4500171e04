"""Hold a learner against the ground truth in your own tests: Hypothesis strategies, assertions and a pytest plugin."""

import lazy_loader

# Names are imported on first use, so that the assertions and the plugin work without Hypothesis.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
