"""momdp verify"""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from momdp_dsl.algorithms import LEARNERS
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.foreign import output_diverted
from momdp_dsl.cli.common import (
    JsonOption,
    SetOption,
    Text,
    Texts,
    constants_of,
    option,
    print_json,
    warn,
    with_algorithm_options,
    working,
)
from momdp_dsl.verification.junit import begin_junit, write_junit
from momdp_dsl.verification.report import Check, Report
from momdp_dsl.verification.settings import DEFAULT_TOLERANCE, settings_from
from momdp_dsl.verification.verify import run_checks


@with_algorithm_options
def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC|DIR...", help="Files, bundled names, or folders.")],
    algo: Annotated[Texts, option("NAME", f"Also grade {' or '.join(LEARNERS)}. Repeatable.")] = None,
    agent: Annotated[Texts, option("MODULE:FUNCTION", "Also grade your own learner. Repeatable.")] = None,
    seeds: Annotated[Text, option("N", "How many seeds to run, from --seed on. Default: 1.")] = None,
    tolerance: Annotated[
        Text,
        option("SHARE", f"How far a learner may fall short, as a share of each range. Default: {DEFAULT_TOLERANCE}."),
    ] = None,
    within: Annotated[Text, option("NUMBER", "How much further, in each objective's own units.")] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
    junit: Annotated[Text, option("FILE", "Also write a JUnit XML report.")] = None,
    **options: Any,
) -> None:
    """Check expect lines, and grade learners against the ground truth.

    An algorithm's option goes to each learner that has it, and to exact and esr, which give the ground truth.
    """

    def run() -> Iterator[Check]:
        try:
            wanted = settings_from(algo, agent, seeds=seeds, tolerance=tolerance, within=within, **options)
            yield from run_checks(specs, wanted, constants_of(settings))
        except MomdpError as problem:  # a bad option belongs in the JUnit file and the JSON too
            yield Check(verdict="error", summary=str(problem))

    checks = []
    with working():
        if junit is not None:
            begin_junit(junit)
        for check in _diverted(run()):
            checks.append(check)
            if check.verdict == "error":
                warn(check)
            elif not as_json:
                print(check, flush=True)
        report = Report(checks)
        if junit is not None:
            write_junit(report, junit)
    if report.checked_nothing:
        warn(report.summary)
    if as_json:
        print_json(report.to_json())
    elif not report.checked_nothing:
        print(report.summary)
    raise typer.Exit(report.exit_code)


def _diverted(checks: Iterator[Check]) -> Iterator[Check]:
    """What an agent prints, as it is imported or as it runs, is no part of the report."""
    while True:
        with output_diverted():
            check = next(checks, None)
        if check is None:
            return
        yield check
