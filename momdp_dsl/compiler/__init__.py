"""Spec to Program, which samples or enumerates one step."""
