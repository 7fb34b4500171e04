"""PQ-learning."""
