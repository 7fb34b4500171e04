"""Dynamic programming on a bare decision graph, whether it came from a model or from a learner's counts."""
