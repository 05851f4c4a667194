"""Plain records of what to draw, and the functions that draw them.

Importing this package does not import matplotlib.
"""

from nonparam.plotting.figures import draw, draw_each, draw_panels
from nonparam.plotting.records import (
    Curve,
    Guide,
    Layer,
    Panel,
    Points,
    Regions,
    Rug,
    Surface,
    Threads,
)

__all__ = [
    "Curve",
    "Guide",
    "Layer",
    "Panel",
    "Points",
    "Regions",
    "Rug",
    "Surface",
    "Threads",
    "draw",
    "draw_each",
    "draw_panels",
]
