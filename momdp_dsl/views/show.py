"""Plots, graphs and reports. matplotlib and plotly are imported only when something is drawn."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import atomic_write, check_writable
from momdp_dsl.base.text import vector
from momdp_dsl.evaluation.evaluate import return_distribution
from momdp_dsl.model.compiled import SpecLike, compiled_spec
from momdp_dsl.results.points import odds_of, points_of
from momdp_dsl.results.records import Result, UtilityResult
from momdp_dsl.solving.solve import solve
from momdp_dsl.storage.saving import ResultLike, as_result
from momdp_dsl.views.diagram import Diagram
from momdp_dsl.views.graphs import model_diagram, policy_diagram
from momdp_dsl.views.ground_truth import ground_truth_for
from momdp_dsl.views.report_policies import details_by_point, shared_chain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]
PICTURE_FORMATS, DOT_FORMATS, PAGE_FORMATS = ("png", "svg", "pdf"), ("dot", "gv"), ("html", "htm")
DEFAULT_MAX_STATES = 20


def plot(
    result: ResultLike, path: PathLike | None = None, *, kind: str | None = None, truth: Result | bool = True
) -> "Figure":
    """A matplotlib figure of a result, also written to `path` if that is given: a .png, .svg or .pdf file.

    `kind` is "pairs" or "parallel", for a front; by default the number of objectives decides. A learner, or the optimum
    for some weights, is drawn over the ground truth, which is solved for within a few seconds. Pass a solver's result
    as `truth` instead, or False.
    """
    from momdp_dsl.views.plots import figure_of

    if path is not None:
        _check_path(path, PICTURE_FORMATS, result)
    result = as_result(result)
    figure = figure_of(result, ground_truth_for(result, truth), kind)
    if path is not None:
        _write_figure(figure, path)
    return figure


def check_plot_path(path: PathLike) -> None:
    """Refuse now what `plot` could not write later."""
    _check_path(path, PICTURE_FORMATS)


def as_html(result: ResultLike) -> str:
    """What a notebook shows. It solves nothing, so a learner appears without the ground truth."""
    from momdp_dsl.views.notebook import summary_html

    return summary_html(as_result(result))


def graph(
    source: SpecLike | Result,
    path: PathLike | None = None,
    *,
    point: int | None = None,
    constants: Mapping[str, Any] | None = None,
    max_states: int = DEFAULT_MAX_STATES,
) -> Diagram:
    """The diagram of a spec's model or of one policy, also written to `path`: a .dot, .png, .svg or .pdf file.

    `source` is a spec, a result, or the path of either. With `point`, that point's policy is drawn; a spec is solved
    for it. A result with just one policy needs no `point`.
    """
    if not isinstance(max_states, Integral) or max_states < 1:
        raise MomdpError(f"--max-states is a whole number from 1 up, not {max_states!r}")
    if path is not None:
        _check_path(path, (*DOT_FORMATS, *PICTURE_FORMATS), source)
    if isinstance(source, Result) or (isinstance(source, str | os.PathLike) and zipfile.is_zipfile(source)):
        if constants:
            raise MomdpError("a result is drawn with the constants that it was made with; --set goes with a spec")
        diagram = _diagram_of_policy(as_result(source), point, max_states)
    elif point is not None:
        diagram = _diagram_of_policy(solve(source, constants=constants), point, max_states)
    else:
        diagram = model_diagram(compiled_spec(source, constants).program, max_states)
    if path is not None and _format(path) in DOT_FORMATS:
        _write(diagram.dot.encode(), path)
    elif path is not None:
        from momdp_dsl.views.drawing import diagram_figure

        _write_figure(diagram_figure(diagram.boxes, diagram.arrows, diagram.notes), path)
    return diagram


def report(result: ResultLike, path: PathLike, *, truth: Result | bool = True) -> None:
    """Write one HTML page that needs no network, in which each point shows its policy and its spread of returns."""
    from momdp_dsl.views.report import page

    _check_path(path, PAGE_FORMATS, result)
    result = as_result(result)
    text = page(result, ground_truth_for(result, truth), _policies_for_page(result))
    _write(text.encode(errors="backslashreplace"), path)


def _diagram_of_policy(result: Result, point: int | None, max_states: int) -> Diagram:
    if result.spec is None:
        raise MomdpError("this result was learned on an environment with no spec, so there is no model to draw it in")
    point, *others = odds_of(result, point)
    if others:
        raise MomdpError("a diagram shows one policy, not a lottery; draw its points one by one")
    model = compiled_spec(result.spec).model_if_small
    if model is None:
        raise MomdpError(
            f"{result.spec.name} is too large to enumerate, so a policy cannot be drawn in it",
            "watch it act with `momdp simulate --trace`",
        )
    title = f"Point {point}, with the expected return {vector(points_of(result)[point])}"
    return policy_diagram(model, result.policies[point], f"{result.spec.name}. {title}.", max_states)


def _policies_for_page(result: Result) -> dict[str, Any]:
    compiled = None if result.spec is None else compiled_spec(result.spec)
    if isinstance(result, UtilityResult):
        return {"details": details_by_point(compiled, result.policies, lambda _: result.distribution)}
    if compiled is None:
        return {"details": details_by_point(None, result.policies, lambda _: None)}
    model = compiled.model_if_small if result.policies else None
    if chain := model and shared_chain(model, result.policies):
        return {"chain": chain}
    return {"details": details_by_point(compiled, result.policies, partial(return_distribution, compiled.spec))}


def _format(path: PathLike) -> str:
    return Path(path).suffix[1:].lower()


def _check_path(path: PathLike, formats: Sequence[str], source: object = None) -> None:
    if not isinstance(path, str | os.PathLike):
        raise MomdpError(f"expected the name of a file to write, not {type(path).__name__}")
    if _format(path) not in formats:
        endings = f"{', '.join(f'.{each}' for each in formats[:-1])} or .{formats[-1]}"
        raise MomdpError(f"cannot tell a format from the name `{os.fspath(path)}`; end it in {endings}")
    check_writable(path, source if isinstance(source, str | os.PathLike) else None)


def _write_figure(figure: "Figure", path: PathLike) -> None:
    from momdp_dsl.views.style import encoded

    _write(encoded(figure, _format(path)), path)


def _write(content: bytes, path: PathLike) -> None:
    with atomic_write(path) as file:
        file.write(content)
