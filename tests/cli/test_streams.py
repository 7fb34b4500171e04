"""Pipes that break and disks that fill, in a real process."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.test_docs import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs SIGPIPE and /dev/full")

AGENTS = """
import os

def careless(env):
    reader, writer = os.pipe()
    os.close(reader)
    os.write(writer, b"to nobody")

def fatal(env):
    os._exit(9)
"""


def run(arguments, folder, **streams):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": ""}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    command = [sys.executable, "-m", "momdp_dsl", *arguments.split()]
    return subprocess.run(command, cwd=folder, env=environment, text=True, **streams)


@pytest.mark.parametrize("arguments", ["examples", "--help", "verify space_traders"])
def test_a_reader_that_has_gone_is_neither_an_error_nor_a_failure(arguments, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        ended = run(arguments, tmp_path, stdout=pipe)
    assert ended.returncode == 141
    assert [line for line in ended.stderr.splitlines() if "error" in line.lower()] == []


@pytest.mark.parametrize("arguments", ["examples", "verify space_traders"])
def test_a_full_disk_behind_the_output_is_an_error(arguments, tmp_path):
    with open("/dev/full", "wb") as full:
        ended = run(arguments, tmp_path, stdout=full)
    assert ended.returncode == 2
    assert ended.stderr.endswith("error: cannot write the output: No space left on device\n")
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(("agent", "code", "says"), [("careless", 1, "BrokenPipeError"), ("fatal", 9, "not finish")])
def test_no_old_junit_file_outlives_an_agents_mishap(agent, code, says, tmp_path):
    (tmp_path / "mishaps.py").write_text(AGENTS)
    (tmp_path / "report.xml").write_text("<testsuites/>")
    assert run(f"verify space_traders --agent mishaps:{agent} --junit report.xml", tmp_path).returncode == code
    assert says in "".join(ElementTree.parse(tmp_path / "report.xml").getroot().itertext())
