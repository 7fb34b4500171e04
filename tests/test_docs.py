"""Each page's examples run in order, in a folder of their own."""

import re
import shlex
from pathlib import Path

import pytest

from tests.commands import momdp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PEERS = re.compile(r"import (mo_gymnasium|stormpy)|from morl_baselines|--env ")


def as_pattern(shown):
    pattern = re.escape(re.sub(r"[\d.e-]+ s\b", "... s", shown.strip()))
    return pattern.replace(r"\.\.\.", ".*")


def run_console(text):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "momdp"
        outcome = momdp(*arguments)
        printed = outcome.stdout if outcome.exit_code < 2 else outcome.stderr[outcome.stderr.find("error: ") :]
        assert outcome.exit_code < 2 or "error" in shown, outcome.stderr
        assert re.fullmatch(as_pattern(shown), printed.strip(), re.DOTALL), f"$ {command}\n{printed}"


def pages_with_examples():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text("utf-8"))
        if any(kind in ("python", "console") for kind, _, _ in blocks):
            needs_peers = any(PEERS.search(text) for _, _, text in blocks)
            yield pytest.param(blocks, id=page.name, marks=[pytest.mark.peers] * needs_peers)


@pytest.mark.parametrize("blocks", list(pages_with_examples()))
def test_the_examples_run_as_shown(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for kind, file, text in blocks:
        if file:
            Path(file).write_text(text, "utf-8")
        elif kind == "python":
            exec(text, names)
        elif kind == "console":
            run_console(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
