"""A report in JUnit's XML, which CI services display."""

import os
from itertools import groupby
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from momdp_dsl.base.files import atomic_write, check_writable
from momdp_dsl.base.text import printable
from momdp_dsl.verification.report import NOTHING_TO_CHECK, Check, Report

_TAGS = {"pass": "system-out", "fail": "failure", "unsettled": "failure", "error": "error", "skipped": "skipped"}


def begin_junit(path: str | os.PathLike[str]) -> None:
    """Replace an earlier report now, so that it cannot stand for a run that is killed."""
    check_writable(path)
    if os.path.isfile(path):
        write_junit(Report([Check(verdict="error", summary="the verification did not finish")]), path)


def write_junit(report: Report, path: str | os.PathLike[str]) -> None:
    """One suite per spec. All text passes through `printable`, which leaves only characters that XML allows."""
    checks = list(report.checks)
    if report.checked_nothing:
        checks.append(Check(verdict="error", summary=NOTHING_TO_CHECK))
    root = Element("testsuites", _totals(checks), name="momdp verify")
    for spec, group in groupby(checks, lambda check: printable(check.spec) or "momdp verify"):
        members = list(group)
        suite = SubElement(root, "testsuite", _totals(members), name=spec)
        for check in members:
            name = printable(check.name) or "spec"
            case = SubElement(suite, "testcase", classname=spec, name=name, time=f"{check.seconds:.3f}")
            message = {} if check.verdict == "pass" else {"message": printable(check.summary.partition("\n")[0])}
            SubElement(case, _TAGS[check.verdict], message).text = str(check)
    indent(root)
    with atomic_write(path) as file:
        ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _totals(checks: list[Check]) -> dict[str, str]:
    tags = [_TAGS[check.verdict] for check in checks]
    return {
        "tests": str(len(checks)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(check.seconds for check in checks):.3f}",
    }
