"""momdp report"""

from typing import Annotated

import typer

from momdp_dsl.cli.common import working
from momdp_dsl.cli.pick import ResultArgument
from momdp_dsl.views import show as views


def command(
    result: ResultArgument,
    out: Annotated[str, typer.Option(metavar="FILE.html", help="The page to write.")],
) -> None:
    """Write one offline page in which to explore a result."""
    with working():
        views.report(result, out)
