"""momdp report"""

from typing import Annotated

from momdp_dsl.cli.common import ResultArgument, option, working
from momdp_dsl.views import show as views


def command(
    result: ResultArgument,
    out: Annotated[str, option("FILE.html", "The page to write.")],
) -> None:
    """Write one offline page in which to explore a result."""
    with working():
        views.report(result, out)
