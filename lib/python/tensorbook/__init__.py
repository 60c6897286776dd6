"""Tensorbook's displays for NumPy and PyTorch, and a tensor that shares memory with both."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from . import _native
from ._arrays import Storages, view_of
from ._native import Tensor, from_dlpack

__all__ = ["Tensor", "explain", "from_dlpack", "show"]


def show(
    x: Any,
    kind: Literal["card", "table", "heatmap", "image", "hist", "plot", "bar", "scatter"] = "card",
    *,
    name: str | None = None,
    title: str | None = None,
    row_labels: Iterable[object] | None = None,
    col_labels: Iterable[object] | None = None,
    precision: int | None = None,
    annotate: Iterable[object] | None = None,
    labels: Iterable[object] | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    size: tuple[int, int] | None = None,
    scale_each: bool = False,
) -> None:
    """Displays an array or a tensor now. A mapping, such as a state dict, is shown one tensor to a line."""
    if isinstance(x, Mapping):
        _publish(_native.render_named([(str(key), view_of(value, None, {})) for key, value in x.items()]))
        return
    options = {
        "title": title,
        "row_labels": _texts(row_labels),
        "col_labels": _texts(col_labels),
        "precision": precision,
        "annotate": _texts(annotate),
        "labels": _texts(labels),
        "x_label": x_label,
        "y_label": y_label,
        "size": size,
        "scale_each": scale_each,
    }
    _publish(_native.render(view_of(x, name, {}), kind, options))


def explain(x: Any, *others: Any, reshape: Sequence[int] | None = None) -> None:
    """Draws the memory behind `x` and any other views. With `reshape`, says whether that would copy, and why."""
    storages: Storages = {}
    first, *rest = [view_of(view, None, storages) for view in (x, *others)]
    _publish(_native.render_explanation(first, rest, reshape))


def _texts(items: Iterable[object] | None) -> list[str] | None:
    return None if items is None else [str(item) for item in items]


def _publish(forms: dict[str, Any]) -> None:
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython():
        ipython.display.display(forms, raw=True)
    else:
        print(forms["text/plain"])
