"""Run momdp, its tests or its benchmarks in a virtual environment that this script makes and keeps up to date.

python dev.py momdp ARGUMENTS...       the command
python dev.py test [PYTEST...]         ruff, mypy, import-linter and pytest
python dev.py test-lowest [PYTEST...]  pytest in .venv-lowest, with each dependency but torch at its lower pin
python dev.py test-peers               the tests that need the peers (so a C compiler and GMP) or Chromium
python dev.py bench [NAME...]          the benchmarks, which need the peers too
"""

import hashlib
import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
USUAL, LOWEST = ROOT / ".venv", ROOT / ".venv-lowest"
PROGRAMS = "Scripts" if os.name == "nt" else "bin"
TORCH = "torch==2.13.0"


def run(program: str, *arguments: str, folder: Path | None = ROOT, environment: Path = USUAL) -> None:
    process = subprocess.Popen([environment / PROGRAMS / program, *arguments], cwd=folder)
    while process.returncode is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            continue  # the program got it too, and answers with its result so far
    if process.returncode:
        sys.exit(process.returncode)


def install(extras: str = "", *pins: str, environment: Path = USUAL) -> None:
    wanted = (ROOT / "pyproject.toml").read_bytes() + repr((ROOT, extras, pins)).encode()
    receipt = environment / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if receipt.exists():
        return
    print(f"Installing into {environment} ...", file=sys.stderr)
    if not any((environment / PROGRAMS).glob("pip*")):
        venv.create(environment, with_pip=True)
    pip = "-m", "pip", "install", "--quiet", "--disable-pip-version-check"
    run("python", *pip, *pins, "-e", f".{extras}", environment=environment)
    receipt.touch()


def lowest_pins(*extras: str) -> list[str]:
    """Each requirement at its lower pin. Torch is left out: on Linux, its old releases bring gigabytes of CUDA."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = project["dependencies"] + [each for extra in extras for each in project["optional-dependencies"][extra]]
    return [re.sub(r">=([\d.]+)[^;]*", r"==\1", each) for each in wanted if not each.startswith("torch")]


def main(task: str = "", *arguments: str) -> None:
    if task == "momdp":
        install()
        run("momdp", *arguments, folder=None)
    elif task == "test":
        install("[dev,cluster,deep]", TORCH)
        run("ruff", "check")
        run("ruff", "format", "--check")
        run("mypy")
        run("lint-imports")
        run("pytest", "-n", "auto", "--maxprocesses", "4", *arguments)
    elif task == "test-lowest":
        install("[dev,cluster,deep]", TORCH, *lowest_pins("cluster", "testing"), environment=LOWEST)
        run("pytest", "-n", "auto", "--maxprocesses", "4", *arguments, environment=LOWEST)
    elif task == "test-peers":
        install("[dev,cluster,deep,bench]", TORCH)
        run("pytest", "-m", "peers", *arguments)
    elif task == "bench":
        install("[dev,cluster,deep,bench]", TORCH)
        run("python", "-m", "benchmarks", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
