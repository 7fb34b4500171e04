"""Run both papers' experiments, and fill page.md with what they give."""

import argparse
from pathlib import Path
from string import Template

from benchmarks.reproduce import cdqn_paper, pq_paper
from benchmarks.reproduce.study import Study
from momdp_dsl.base.files import atomic_write

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docs", type=Path, default=HERE.parents[1] / "docs", help="where the page goes")
    parser.add_argument("--runs", type=Path, help="keep the runs here, and resume from them")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--scale", type=float, default=1, help="of every budget; for trying the script")
    study = Study(**vars(parser.parse_args()))
    parts = {"seeds": study.seeds}
    for experiment in (pq_paper.learning, pq_paper.blow_up, cdqn_paper.toy, cdqn_paper.fruit_tree):
        print(f"{experiment.__name__} ...", flush=True)
        parts |= experiment(study)
    with atomic_write(study.docs / "reproduction.md") as file:
        file.write(Template((HERE / "page.md").read_text("utf-8")).substitute(parts).encode())
    print(f"wrote {study.docs / 'reproduction.md'}")


if __name__ == "__main__":
    main()
