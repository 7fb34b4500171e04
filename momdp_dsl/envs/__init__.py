"""A program as something to step."""
