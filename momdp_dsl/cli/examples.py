"""momdp examples"""

import sys
import textwrap
from itertools import takewhile
from typing import Annotated

import typer

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.text import nearest
from momdp_dsl.cli.common import Text, working
from momdp_dsl.language.loading import SUFFIX, bundled

SUMMARY_WIDTH = 88


def command(name: Annotated[Text, typer.Argument(help="The spec to print.")] = None) -> None:
    """List the bundled specs, or print one."""
    specs = bundled()
    if name is not None:
        with working():
            paths = {short.removeprefix("corners/"): path for short, path in specs.items()}
            if (path := paths.get(name.removeprefix("corners/").removesuffix(SUFFIX))) is None:
                fix = nearest(name, specs, "`momdp examples` lists them")
                raise MomdpError(f"no bundled spec is called `{name}`", fix)
        sys.stdout.buffer.write(path.read_bytes())
        return
    for short, path in specs.items():
        comment = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
        summary = textwrap.shorten(" ".join(line[1:] for line in comment), SUMMARY_WIDTH, placeholder=" ...")
        print(f"{short:{max(map(len, specs))}}  {summary}")
