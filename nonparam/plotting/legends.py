"""Makes a legend, or adds to the one that the axes have."""

import math
from collections.abc import Sequence
from typing import Any

from nonparam.plotting.labels import literal

_ROWS = 8


def entries(ax: Any) -> dict[str, Any]:
    """Give the handles of the axes' legend by name, or those that a legend would have."""
    legend = ax.get_legend()
    if legend is None:
        handles, names = ax.get_legend_handles_labels()
    else:
        handles, names = legend.legend_handles, [text.get_text() for text in legend.texts]
    return dict(zip(names, handles, strict=True))


def extend(ax: Any, held: dict[str, Any], lines: Sequence[Any], title: str) -> None:
    """Name the labelled `lines` after the entries that were `held` before they were drawn."""
    labelled = {line.get_label(): line for line in lines}
    # matplotlib calls a line without a label _child0, _child1 and so on.
    added = {k: line for k, line in labelled.items() if k and not k.startswith("_child")}
    new = [name for name in added if name not in held]
    if not new:
        return
    old, handles = ax.get_legend(), [*held.values(), *(added[name] for name in new)]
    looks = _looks(old) if old else {"fontsize": "small", "ncols": math.ceil(len(handles) / _ROWS)}
    # The names come afterwards, as matplotlib would leave out one that starts with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), **looks)
    for text, name in zip(legend.texts, [*held, *new], strict=True):
        text.set(text=name, **(literal(name) if name in new else {}))
    if old is None:
        legend.set_title(title)
        legend.get_title().set(**literal(title))
        return
    legend.set_title(old.get_title().get_text())
    legend.get_frame().update_from(old.get_frame())
    for ours, theirs in zip(
        (legend.get_title(), *legend.texts), (old.get_title(), *old.texts), strict=False
    ):
        ours.set(
            fontproperties=theirs.get_fontproperties(),
            color=theirs.get_color(),
            parse_math=theirs.get_parse_math(),
        )


def _looks(legend: Any) -> dict[str, Any]:
    from matplotlib.transforms import IdentityTransform

    return {
        # matplotlib has no public way to read these two.
        "loc": getattr(legend, "_loc", "best"),
        "ncols": getattr(legend, "_ncols", 1),
        "bbox_to_anchor": legend.get_bbox_to_anchor(),
        "bbox_transform": IdentityTransform(),
        "prop": legend.prop,
    }
