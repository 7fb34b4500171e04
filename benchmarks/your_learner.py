"""Run the first command of docs/your-learner.md on that page's own files, and renew its table and its figure."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.test_docs import BLOCK, ROOT

PAGE, PICTURE = ROOT / "docs/your-learner.md", ROOT / "docs/pictures/your_learner.png"


def main() -> None:
    page = PAGE.read_text("utf-8")
    blocks = BLOCK.findall(page)
    command = next(text for kind, _, text in blocks if kind == "console").splitlines()[0]
    with tempfile.TemporaryDirectory() as folder:
        for _, file, text in blocks:
            if file:
                Path(folder, file).write_text(text, "utf-8")
        arguments = shlex.split(command.removeprefix("$ momdp"))
        printed = subprocess.check_output([sys.executable, "-m", "momdp_dsl", *arguments], cwd=folder, text=True)
        shutil.copyfile(Path(folder, "paper/curves/inventory-hypervolume-by-steps.png"), PICTURE)
    print(printed)
    table = printed.split("\n\n")[1]
    PAGE.write_text(re.sub(r"(?s)```text\n.*?```", lambda _: f"```text\n{table}\n```", page), "utf-8")


if __name__ == "__main__":
    main()
