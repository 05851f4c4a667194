"""Calls from An Introduction to Statistical Learning and The Elements of Statistical Learning.

The expected values are what R 4.5 prints for them.
"""

import pytest
from reference import shared

from nonparam import r


def test_the_lab_on_wages():
    wages = r.read_csv(shared("Wage.csv"))
    assert r.bs(wages.age, df=6).knots.tolist() == [33.75, 42, 51]
    model = r.loess("wage ~ age", wages, span=0.2)
    assert (model.enp, model.s) == pytest.approx((16.41606542, 39.91836484), rel=1e-8)


def test_the_velocity_of_a_galaxy():
    galaxy = r.read_csv(shared("galaxy.csv"))
    formula = "velocity ~ east.west * north.south"
    models = [r.loess(formula, galaxy, span=span, normalize=False) for span in (0.35, 0.15)]
    assert (models[1].enp, models[1].s) == pytest.approx((42.60149131, 13.34417207), rel=1e-8)
    assert r.anova(*models).tables["anova"]["F-value"][2] == pytest.approx(2.826704877, rel=1e-8)
