"""Algorithms that read the model."""
