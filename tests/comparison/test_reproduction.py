import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def outline(page):
    """Without the tables' rows and any number: what is left comes from the template."""
    text = re.sub(r"^\|.*\n", "", page.read_text("utf-8"), flags=re.MULTILINE)
    return re.sub(r"\d[\d,.]*", "N", text)


def test_the_script_writes_the_page_from_its_runs(tmp_path):
    command = [sys.executable, "-m", "benchmarks.reproduce", "--docs", tmp_path, "--seeds", "1", "--scale", "0.002"]
    subprocess.run(command, cwd=ROOT, check=True)
    page = tmp_path / "reproduction.md"
    assert "| Episodes | 70,000 | 140 |" in page.read_text("utf-8")
    assert all((tmp_path / picture).is_file() for picture in re.findall(r"pictures/\w+\.png", page.read_text("utf-8")))
    assert outline(page) == outline(ROOT / "docs" / "reproduction.md"), "run `python3 dev.py bench reproduce`"
