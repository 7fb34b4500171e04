from .assertions import assert_expectations, assert_front_close, assert_learns
from .strategies import programs, specs, tables

__all__ = ["assert_expectations", "assert_front_close", "assert_learns", "programs", "specs", "tables"]
