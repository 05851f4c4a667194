"""What tests compare against: R's recorded output, and other people's data where it is at hand."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

RECORDED = Path(__file__).parent / "recorded"
SHARED = Path(__file__).parents[2] / "shared" / "data"


@cache
def recorded(name):
    """Load the output of ``recorded/<name>.R``."""
    return json.loads((RECORDED / f"{name}.json").read_text(encoding="utf-8"))


def floats(values):
    """Turn recorded numbers into an array; R's NA becomes NaN."""
    return np.array(values, dtype=float)


def sample(name):
    """Give the x, y and w (or None) of a simulated data set that R was run on."""
    data = recorded("samples")[name]
    return floats(data["x"]), floats(data["y"]), floats(data["w"]) if "w" in data else None


SAMPLES = list(recorded("samples"))


def thin(n, most):
    """Give the places that ``thin`` in recorded/common.R keeps."""
    return np.unique(np.linspace(1, n, min(n, most)).round().astype(int)) - 1


def shared(name):
    """Give the path of a real data file, or skip the test."""
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not distributed with the package")
    return SHARED / name


def assert_close(actual, expected, tolerance):
    """Require the same NaNs, and errors within `tolerance` of the largest expected value."""
    expected = floats(expected)
    actual = np.asarray(actual, dtype=float)
    assert actual.shape == expected.shape
    scale = np.max(np.abs(expected[np.isfinite(expected)]), initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


class Terminal(io.StringIO):
    """Stands in for standard error, and claims to be a terminal."""

    def isatty(self):
        return True
