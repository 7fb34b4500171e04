"""The pytest plugin. Every pytest run loads it, so it lies outside the package, and imports that only once it is
switched on.
"""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("momdp", "verifying .momdp files")
    group.addoption("--momdp", action="store_true", help="Collect .momdp files: each `expect` line is a test.")
    group.addoption("--momdp-algo", action="append", metavar="NAME", help="Also grade this learner. Repeatable.")
    group.addoption("--momdp-agent", action="append", metavar="MODULE:FUNCTION", help="Also grade your own learner.")
    group.addoption("--momdp-seeds", metavar="N", help="How many seeds to grade each learner on.")
    group.addoption("--momdp-steps", metavar="N", help="The steps that a learner may take.")
    group.addoption("--momdp-tolerance", metavar="SHARE", help="The share of a range by which it may fall short.")
    parser.addini("momdp", "Collect .momdp files, as --momdp does.", type="bool", default=False)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".momdp":
        return None
    config = parent.config
    given = {name: config.getoption(f"momdp_{name}") for name in ("algo", "agent", "seeds", "steps", "tolerance")}
    if not (config.getoption("momdp") or config.getini("momdp") or given["algo"] or given["agent"]):
        return None
    from momdp_dsl.testing.collection import SpecFile

    return SpecFile.from_parent(parent, path=file_path, given=given)
