"""Small simulated data sets, for examples. None holds real measurements."""

import numpy as np
import pandas as pd

__all__ = ["fish", "wages"]


def fish() -> pd.DataFrame:
    """Simulate the length and luminosity of 230 fish of two kinds.

    Examples
    --------
    >>> from nonparam import datasets
    >>> datasets.fish().shape
    (230, 2)
    """
    rng = np.random.default_rng(5)
    length = np.concatenate((rng.normal(8, 2.2, 130), rng.normal(15.5, 2.8, 100)))
    curve = 3 + 3.2 / (1 + np.exp(11.5 - length)) + 0.6 * np.sin(length / 1.6)
    luminous = curve + rng.normal(0, 0.45 + 0.04 * length)
    return _simulated({"length": length.round(3), "luminous": luminous.round(3)})


def wages() -> pd.DataFrame:
    """Simulate the wage, age, survey year and education of 2,000 workers.

    Examples
    --------
    >>> from nonparam import datasets
    >>> list(datasets.wages())
    ['wage', 'age', 'year', 'education']
    """
    rng, n = np.random.default_rng(11), 2000
    age, year = np.round(18 + 52 * rng.beta(1.8, 2, n)), rng.integers(2010, 2021, n)
    level = rng.choice(3, n, p=(0.45, 0.35, 0.2))
    mean = 70 + 45 * np.exp(-(((age - 47) / 19) ** 2)) + 1.2 * (year - 2010) + 18 * level
    wage = mean * rng.gamma(30, 1 / 30, n)
    education = pd.Categorical.from_codes(level, ["school", "college", "graduate"])
    return _simulated(
        {"wage": wage.round(1), "age": age.astype(int), "year": year, "education": education}
    )


def _simulated(columns: dict[str, object]) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    frame.attrs["source"] = "simulated"
    return frame
