"""Run the named benchmarks, or all, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

HELPERS = {"__init__", "__main__", "baselines", "timing"}
NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - HELPERS)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark is called {', '.join(unknown)}; there are {', '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
