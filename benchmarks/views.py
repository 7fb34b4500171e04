"""Plots and the report of a front with 31,288 points. The report's page is timed if chromium is on PATH."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import momdp_dsl as md
from benchmarks.timing import show, timed

# Each waits for the frame that follows, so that the time includes layout and painting.
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
NEXT_POINT = f"() => (document.getElementById('next').click(), {PAINTED})"
FILTER = f"""() => {{
    const box = document.querySelector('#filters input');
    box.value = Number(box.value) + 1;
    box.oninput();
    return {PAINTED};
}}"""


def main():
    result = md.solve("drifting_treasure", constants={"columns": 6})
    with tempfile.TemporaryDirectory() as folder:
        for draw, name in ((md.plot, "a.png"), (md.plot, "a.svg"), (md.plot, "a.pdf"), (md.report, "a.html")):
            path = Path(folder, name)
            draw(result, path)
            seconds, _ = timed(partial(draw, result, path))
            work = f"{draw.__name__} {len(result.front):,} points as {path.suffix}"
            show(work, seconds, f"{path.stat().st_size / 1e6:.2f} MB")
        if shutil.which("chromium"):
            time_the_page(path)


def time_the_page(path):
    from tests.views.browser import chromium, opened

    with chromium() as browser, opened(browser, path) as page:
        show("report: open", timed(lambda: (page.reload(), page.wait_for_selector("body[data-ready]")), 3)[0])
        show("report: choose a point", timed(lambda: page.evaluate(NEXT_POINT), 9)[0])
        show("report: change a filter", timed(lambda: page.evaluate(FILTER), 9)[0])


if __name__ == "__main__":
    main()
