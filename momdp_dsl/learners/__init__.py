"""Algorithms that see only reset, step and the action mask."""
