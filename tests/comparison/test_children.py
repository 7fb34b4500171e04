import os
import shutil
import sys
from pathlib import Path

import pytest

import momdp_dsl as md
from momdp_dsl.comparison import jobs
from momdp_dsl.comparison.processes import Children
from tests.commands import momdp


def test_a_path_object_on_sys_path_does_no_harm_and_a_utility_has_the_range_that_verify_gives_it(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    spec = md.loads("minimize r; utility u = 50 - r - r * r; action go(n: 0..2) { r += [3, 2, 1000][n]; end }")
    comparison = md.compare(spec, algo="esr")
    assert not comparison.failures
    assert comparison.truths[0]["ranges"] == [6]
    assert md.verify(spec, agent=lambda env, utility: lambda observation: 0).checks[0].gap == 6 / 6


def test_a_runs_refusal_is_worded_for_the_interface_in_use():
    (failure,) = md.compare("corners/endless_segment", algo="esr").failures
    assert 'algo="cdqn"' in failure
    assert "--algo cdqn" in momdp("compare", "corners/endless_segment", "--algo", "esr").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_child_keeps_its_pipes_off_the_standard_streams():
    children = Children()
    try:
        assert "another version" in str(children.perform(jobs.Job("", "", {}, "exact", {}, None, "other code")))
        (child,) = children._all
        assert [os.readlink(f"/proc/{child.pid}/fd/{stream}") for stream in (0, 1)] == [os.devnull] * 2
    finally:
        children.close()


def test_the_digest_sees_the_modules_and_the_grammar_and_nothing_else(monkeypatch, tmp_path):
    ours, root, copy = jobs.this_code(), Path(jobs.__file__).parents[2], tmp_path / "momdp_dsl"
    for name in ("momdp_dsl", "grammars", "specs"):  # laid out as a wheel is
        target = copy if name == "momdp_dsl" else copy / name
        shutil.copytree(root / name, target, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(jobs, "__file__", str(copy / "comparison" / "jobs.py"))
    monkeypatch.setattr(jobs, "files", lambda _: copy / "grammars")
    digest, edited = jobs.this_code.__wrapped__, [copy / "grammars" / "momdp.lark", copy / "base" / "text.py"]

    (copy / "base" / "text (copy).py").write_text("pass")
    for file in edited:
        file.write_text(file.read_text("utf-8"), "utf-8", newline="\r\n")
    digests = [digest()]
    for file in edited:
        file.write_bytes(file.read_bytes() + b" ")
        digests.append(digest())
    assert digests[0] == ours
    assert len(set(digests)) == 3
