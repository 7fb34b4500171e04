"""Choosing a policy from a result, and writing it as a table."""
