"""A result as a piece of HTML with no script, for notebooks."""

from collections.abc import Iterable
from html import escape

from momdp_dsl.results.records import Result
from momdp_dsl.results.text import headline, listing, notes
from momdp_dsl.views.ground_truth import GroundTruth
from momdp_dsl.views.plots import figure_of
from momdp_dsl.views.style import image_tag


def summary_html(result: Result) -> str:
    listed = listing(result)
    rows = "".join(_row("td", row) for row in listed.rows)
    table = f"<table><thead>{_row('th', listed.header)}</thead><tbody>{rows}</tbody></table>"
    picture = image_tag(figure_of(result, GroundTruth()))
    remarks = "<br>".join(escape(line) for line in [listed.remark, *notes(result)] if line)
    # The classes keep Jupyter from reading `$` as the start of a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(result))}</b></p>'
        f'<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start">{picture}{table}</div>'
        f"<p>{remarks}</p></div>"
    )


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
