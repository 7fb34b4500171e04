"""What verification finds, as records, as text and as JSON. Vectors are in the spec's own order, units and signs."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from momdp_dsl.base.text import printable, vector

Verdict = Literal["pass", "fail", "unsettled", "error", "skipped"]
Points = list[list[float]]

SHOWN_POINTS = 12
NOTHING_TO_CHECK = "nothing was checked: add an `expect` line, or grade a learner with --algo or --agent"
_TALLIES = {"pass": "passed", "fail": "failed", "unsettled": "unsettled", "error": "refused", "skipped": "skipped"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Check:
    """One `expect` line, or one learner on one seed. A utility counts as a point with one coordinate."""

    spec: str = ""
    name: str = ""
    verdict: Verdict
    summary: str
    missing: Points = field(default_factory=list)  # achievable, but nothing that was claimed or learned comes close
    false: Points = field(default_factory=list)  # claimed, but not on the front
    overclaimed: Points = field(default_factory=list)  # a learner's estimates that no policy achieves
    notes: list[str] = field(default_factory=list)
    gap: float | None = None  # how far the learner falls short, as a share of the range
    evaluation: str | None = None  # how its policies' worth was found: "exact", "monte carlo" or "unchecked"
    seed: int | None = None
    repeat: str | None = None  # a shell command
    seconds: float = 0.0

    @property
    def is_failure(self) -> bool:
        return self.verdict not in ("pass", "skipped")

    def __repr__(self) -> str:
        first, *rest = self.summary.split("\n")
        listed = {"missing": self.missing, "false": self.false, "estimates beyond what is achievable": self.overclaimed}
        rest += [f"{title}: {_listed(points)}" for title, points in listed.items() if points]
        rest += [line for note in self.notes for line in note.split("\n")]
        rest += [f"repeat: {self.repeat}"] if self.is_failure and self.repeat else []
        head = f"{self.verdict.upper():5} {': '.join(filter(None, (self.spec, self.name, first)))}"
        return "\n".join(map(printable, [head, *(f"      {line}" for line in rest)]))


@dataclass(frozen=True, repr=False)
class Report:
    """True if something was checked and nothing went wrong."""

    checks: list[Check]

    @property
    def counts(self) -> dict[str, int]:
        verdicts = Counter(str(check.verdict) for check in self.checks)
        return {verdict: verdicts[verdict] for verdict in _TALLIES}

    @property
    def checked_nothing(self) -> bool:
        return all(check.verdict == "skipped" for check in self.checks)

    @property
    def exit_code(self) -> int:
        if self.checked_nothing or self.counts["error"]:
            return 2
        return int(any(check.is_failure for check in self.checks))

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def summary(self) -> str:
        if self.checked_nothing:
            return f"error: {NOTHING_TO_CHECK}"
        return ", ".join(f"{count:,} {_TALLIES[verdict]}" for verdict, count in self.counts.items() if count) + "."

    def to_json(self) -> dict[str, Any]:
        """What `momdp verify --json` prints."""
        checks = list(map(asdict, self.checks))
        return {"passed": self.passed, "summary": self.summary, "counts": self.counts, "checks": checks}

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.checks), self.summary])


def precise(value: float) -> str:
    """Enough digits to tell a claim from the truth at the default tolerance."""
    return f"{value + 0.0:.12g}"


def _listed(points: Points) -> str:
    shown = [vector(point) if len(point) > 1 else precise(point[0]) for point in points[:SHOWN_POINTS]]
    more = f" and {len(points) - SHOWN_POINTS:,} more" if len(points) > SHOWN_POINTS else ""
    return ", ".join(shown) + more
