"""Boxes and labelled arrows, and their text in Graphviz's DOT language."""

from dataclasses import dataclass

from momdp_dsl.base.text import printable
from momdp_dsl.views.boxes import Arrow, Box, Kind

_DOT_STYLES: dict[Kind, str] = {
    "start": ", shape=point, width=0.12",
    "state": "",
    "end": ', style="rounded,filled", fillcolor="#eeeeee", color="#858585"',
    "cut": ', style="rounded,dashed", color="#d55e00"',
}


@dataclass(frozen=True, repr=False)
class Diagram:
    """What `md.graph` returns. As text it is its DOT, and a notebook shows its picture."""

    boxes: list[Box]  # breadth first from the start
    arrows: list[Arrow]
    caption: list[str]
    cut_off: str | None  # what was left out

    @property
    def notes(self) -> list[str]:
        return [*self.caption, self.cut_off] if self.cut_off else self.caption

    @property
    def dot(self) -> str:
        statements = [
            f'graph [rankdir=LR, fontname="Helvetica", fontsize=11, label={_quoted(self.notes)}]',
            'node [shape=box, style="rounded,filled", fillcolor="#e8f3fa", color="#0072b2", fontname="Helvetica"]',
            'edge [fontname="Helvetica", fontsize=10]',
            *(f"n{at} [label={_quoted(box.lines)}{_DOT_STYLES[box.kind]}]" for at, box in enumerate(self.boxes)),
            *(f"n{source} -> n{target} [label={_quoted(lines)}]" for source, target, lines in self.arrows),
        ]
        return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"

    def __repr__(self) -> str:
        return self.dot

    def _repr_png_(self) -> bytes | None:
        from momdp_dsl.views.drawing import MOST_BOXES, diagram_figure  # Matplotlib is slow to import

        if len(self.boxes) > MOST_BOXES:
            return None
        return diagram_figure(self.boxes, self.arrows, self.notes)._repr_png_()


def _quoted(lines: list[str]) -> str:
    """Graphviz reads backslash escapes and HTML entities even inside quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
