"""The path from a learner to a green CI job in docs/verify.md, as a user walks it: from the wheel, with no cache."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import momdp_dsl as md
from tests.test_docs import BLOCK, ROOT


def install_wheel(folder):
    """From a copy, because setuptools builds in place. The dependencies are those of this interpreter."""
    source, site = folder / "source", folder / "site"
    for name in ("momdp_dsl", "grammars", "specs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"), symlinks=True)
    for name in ("pyproject.toml", "README.md", "pytest_momdp.py"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *folder.glob("*.whl")], check=True)
    return site


def test_the_tutorial_goes_from_a_shrunk_bug_to_a_green_job(tmp_path):
    site, project = install_wheel(tmp_path), tmp_path / "project"
    project.mkdir()
    blocks = BLOCK.findall((ROOT / "docs" / "verify.md").read_text("utf-8"))
    for _, file, text in blocks:
        if file:
            (project / file).write_text(text, "utf-8")
    only = {kind: text for kind, _, text in blocks}

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run([sys.executable, *words], cwd=project, env=environment, capture_output=True, text=True)

    homes = run("-c", "import momdp_dsl.specs as s, momdp_dsl.grammars as g; print(s.__file__, g.__file__)").stdout
    assert homes.count(str(site)) == 2

    red = run("-m", "pytest", "--tb=short")
    assert red.returncode == 1, red.stdout + red.stderr
    shrunk = re.search(r'md\.loads\("""(.*?)"""', re.sub(r"(?m)^E +", "", red.stdout), re.DOTALL)[1]
    assert md.check(md.loads(shrunk)).stochastic
    assert shrunk.count("->") <= 4, shrunk

    learner = project / "my_learner.py"
    wrong, right = (line[1:] for line in only["diff"].splitlines())
    learner.write_text(learner.read_text("utf-8").replace(wrong, right), "utf-8")
    steps = [shlex.split(step) for step in re.findall(r"run: (?!pip)(.*)", only["yaml"])]
    assert [step[0] for step in steps] == ["pytest", "momdp"]
    for program, *arguments in steps:
        green = run(*(["-m", program] if program == "pytest" else [site / "bin" / program]), *arguments)
        assert green.returncode == 0, green.stdout + green.stderr
        assert int(re.search(r"(\d+) passed", green.stdout)[1]) > 1
    assert ElementTree.parse(project / "verify.xml").getroot().get("failures") == "0"
