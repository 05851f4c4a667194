"""The variances and the levels' effects of a fit with random effects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nonparam.inference.model import FittedModel
from nonparam.inference.random import random_effects
from nonparam.storage.model import SavedModel
from nonparam.tables import Table
from nonparam.terms.grouped import RandomEffect


def variances(model: FittedModel) -> pd.DataFrame:
    """Give a row for each variance, with its correlations with the rows above it in its term."""
    if isinstance(model, SavedModel):
        return model.reports.variances.copy()
    rows: list[dict[str, Any]] = []
    for effect in random_effects(model):
        names, covariance = _components(effect)
        sd, group = np.sqrt(covariance.diagonal()), effect.term.grouping.name
        for i, name in enumerate(names):
            rows.append({"": f"{group}: {name}", "variance": sd[i] ** 2, "sd": sd[i]})
            for j in range(i * (effect.term.structure == "correlated")):
                both = sd[i] * sd[j]
                value = np.clip(covariance[i, j] / both, -1, 1) if both else np.nan
                rows[-1][f"corr {j + 1}" if j else "corr"] = value
    if noise := model.noise_component:
        variance = noise["variance"]
        rows.append({"": "Residual", "variance": variance, "sd": variance**0.5} | noise)
    table = pd.DataFrame(rows, columns=None if rows else ["", "variance", "sd"])
    return table.set_index("").rename_axis(None)


def _components(effect: RandomEffect) -> tuple[Sequence[str], Any]:
    """Name a term's variances. A curve's bends have one between them."""
    if effect.term.structure != "curves":
        return effect.term.names, effect.covariance
    return (*effect.term.names[:2], "bends"), effect.covariance[:3, :3]


def effects_by_group(model: FittedModel) -> dict[str, pd.DataFrame]:
    """Give each grouping's effects, a row a level."""
    frames: dict[str, list[pd.DataFrame]] = {}
    for effect in random_effects(model):
        grouping = effect.term.grouping
        frame = pd.DataFrame(effect.values, grouping.index(), effect.term.names, copy=True)
        frames.setdefault(grouping.name, []).append(frame)
    return {name: pd.concat(parts, axis=1) for name, parts in frames.items()}


def variance_tables(model: FittedModel) -> list[Table]:
    """Give the summary's table of variances, if there are any."""
    if not (effects := random_effects(model)):
        return []
    table = variances(model)
    levels = [e.term.grouping.count for e in effects for _ in _components(e)[0]]
    columns: dict[str, Any] = {
        "Levels": levels + [None] * (len(table) - len(levels)),
        "Variance": table["variance"],
        "Std.Dev.": table["sd"],
    }
    for name in table.columns[2:]:
        columns[name.capitalize()] = [None if np.isnan(value) else value for value in table[name]]
    notes = []
    if any(np.linalg.matrix_rank(effect.root) < len(effect.root) for effect in effects):
        notes.append(
            "A variance of 0, or a correlation of ±1, says that the groups differ in that way no "
            "more than the noise explains. It is an ordinary estimate."
        )
    return [Table("variances", "Random effects", columns, list(table.index), notes=notes)]
