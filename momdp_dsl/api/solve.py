"""Solve or learn a spec."""

from collections.abc import Mapping
from typing import Any

from momdp_dsl.api.algorithms import algorithm_named, options_for
from momdp_dsl.api.subjects import SpecLike, Subject, as_spec


def solve(spec: SpecLike, algo: str = "exact", *, constants: Mapping[str, Any] | None = None, **options: Any) -> Any:
    """Run an algorithm on a spec, a path or a bundled spec's name.

    The options are those of `momdp solve`, with `_` for `-`. `constants` (or `set`) overrides constants, `discount`
    and `horizon`. The algorithm decides which kind of `Result` comes back.
    """
    constants = {**(options.pop("set", None) or {}), **(constants or {})}
    algorithm, record = algorithm_named(algo), options_for(algo, options)
    return algorithm.harness(algorithm.function, algo, Subject(as_spec(spec, constants)), record)
