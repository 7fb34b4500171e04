"""A `.momdp` file as pytest tests: one for each `expect` line, and one for each learner and seed."""

from collections.abc import Iterator
from os.path import relpath
from pathlib import Path
from typing import Any

import pytest

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.language.loading import load
from momdp_dsl.model.compiled import CompiledSpec
from momdp_dsl.verification.plan import Planned, plan, why_nothing
from momdp_dsl.verification.settings import settings_from


class SpecFile(pytest.File):
    def __init__(self, *, given: dict[str, Any], **details: Any) -> None:
        super().__init__(**details)
        self._given = given

    def collect(self) -> Iterator[pytest.Item]:
        try:
            settings, spec = settings_from(**self._given), load(relpath(self.path))
            planned = list(plan(CompiledSpec(spec), settings))
        except MomdpError as problem:
            raise self.CollectError(str(problem)) from None
        if not planned:  # a skipped test would let a run that checks nothing pass
            self.warn(pytest.PytestCollectionWarning(f"nothing to check: {why_nothing(spec, settings)}"))
        for each in planned:
            yield CheckItem.from_parent(self, name=each.name, planned=each)


class CheckItem(pytest.Item):
    def __init__(self, *, planned: Planned, **details: Any) -> None:
        super().__init__(**details)
        self._planned = planned

    def runtest(self) -> None:
        check = self._planned.run()
        if check.is_failure:
            pytest.fail(str(check), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
