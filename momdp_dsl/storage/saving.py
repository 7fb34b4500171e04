"""Save a result, and load it again."""

import os
from typing import Any

from pydantic import ValidationError

from momdp_dsl.algorithms import ALGORITHMS
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.options import Options
from momdp_dsl.base.tables import is_csv, write_table
from momdp_dsl.results.records import FrontResult, Result, UtilityResult
from momdp_dsl.storage import archive
from momdp_dsl.storage import results as stored_results

ResultLike = Result | str | os.PathLike[str]


def save_result(result: Result, path: str | os.PathLike[str]) -> None:
    """The name is used as given. One that ends in `.csv` gets just the points, or an ESR policy's returns."""
    if not is_csv(path):
        archive.write(path, stored_results.stored(result))
    elif isinstance(result, FrontResult):
        write_table(path, result.objectives, result.front.tolist())
    else:
        assert isinstance(result, UtilityResult)
        returns, probabilities = (part.tolist() for part in result.distribution) if result.distribution else ([], [])
        rows = [[*amounts, probability] for amounts, probability in zip(returns, probabilities, strict=True)]
        write_table(path, [*result.objectives, "probability"], rows)


def load_result(path: str | os.PathLike[str]) -> Result:
    """The result that `result.save` or `momdp solve --out` wrote, with its spec and its policies."""
    if not isinstance(path, str | os.PathLike):
        raise MomdpError(f"expected a result or the path of a saved one, not {type(path).__name__}")
    with archive.reading(path) as content:
        return stored_results.restored(content, _options)


def as_result(result: ResultLike) -> Result:
    return result if isinstance(result, Result) else load_result(result)


def _options(algo: str, stored: dict[str, Any]) -> Options:
    """They only record the run, so one that this release does not take is no reason to refuse the file."""
    record = ALGORITHMS[algo].options if algo in ALGORITHMS else Options
    known = {name: value for name, value in stored.items() if name in record.model_fields}
    try:
        return record(**known)
    except ValidationError:
        return record.model_construct(**known)
