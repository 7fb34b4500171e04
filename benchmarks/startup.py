"""The whole command on small specs: the first run with an empty kernel cache, and later runs beside importing PQL."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.timing import show, timed

JOBS = ["deep_sea_treasure --algo pq", "deep_sea_treasure", "resource_gathering --algo pq", "fishwood --algo esr"]


def run(*arguments, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


def measure(job):
    with TemporaryDirectory() as cache:
        first, _ = timed(lambda: run("-m", "momdp_dsl", "solve", *job.split(), cache=cache), 1)
        later, _ = timed(lambda: run("-m", "momdp_dsl", "solve", *job.split(), cache=cache))
        peer, _ = timed(lambda: run("-c", "import morl_baselines.multi_policy.pareto_q_learning.pql", cache=cache))
    show(f"momdp solve {job}", later, f"first run {first:.1f} s", ("importing PQL", peer))


if __name__ == "__main__":
    for job in JOBS:
        measure(job)
