"""What `predict`, `interval` and plots ask of a fit: which terms, which derivative, which scale."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nonparam._numerics.arrays import FloatArray
from nonparam.core.estimate import VALUE, Derivative, Estimate, Part
from nonparam.data import checks
from nonparam.data.rows import Sample
from nonparam.data.variables import Variable
from nonparam.errors import NonparamError, listing, warn
from nonparam.formula.schema import Schema
from nonparam.formula.syntax import names_in
from nonparam.inference.functional import Functional
from nonparam.inference.model import FittedModel


@dataclass(frozen=True)
class Question:
    """The whole fit or the sum of some `terms`, or a derivative, on one scale.

    Terms are on the link scale, each centred on the fitted rows, and have no offset.
    """

    model: FittedModel
    terms: tuple[str, ...] | None = None
    deriv: Derivative = VALUE
    on_link_scale: bool = False

    @classmethod
    def of(
        cls,
        model: FittedModel,
        terms: Any = None,
        deriv: Any = 0,
        wrt: str | None = None,
        type: str = "response",
    ) -> "Question":
        """Check the caller's arguments."""
        on_link_scale = checks.one_of("type", type, ("response", "link")) == "link"
        labels = None if terms is None else find_terms(model, terms)
        is_linear = on_link_scale or labels is not None or model.family.link_name == "identity"
        question = cls(model, labels, VALUE, is_linear)
        order = checks.whole("deriv", deriv, 0, 3)
        if order > 1 and not is_linear:
            raise NonparamError(f'deriv={order} with this link needs predict(type="link").')
        if wrt is not None and not order:
            raise NonparamError("wrt names the predictor that deriv is along: give deriv=1 too.")
        return (
            replace(question, deriv=Derivative(order, question._axis(wrt))) if order else question
        )

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The predictors that the answer depends on."""
        if self.terms is None:
            return self.model.frame.variables
        parts = (part for part in self.model.solution.components if part.label in self.terms)
        return tuple(dict.fromkeys(variable for part in parts for variable in part.variables))

    @property
    def schema(self) -> Schema:
        """How to read its targets."""
        schema = self.model.frame.schema
        return schema if self.terms is None else schema.only(v.label for v in self.variables)

    @property
    def estimate(self) -> Estimate:
        return self.model.solution.estimate(self.terms)

    def linear(self, sample: Sample) -> Functional:
        """Give the functional that a band is made for: the link's value, or the slope asked for."""
        estimate, x, family = self.estimate, sample.x, self.model.family
        value = self._link(estimate, sample, self.deriv)
        if self.on_link_scale or not self.deriv.order:
            return Functional(value, [Part(estimate, x, self.deriv)])
        from scipy.sparse import diags_array  # slow to import

        # The mean's slope is μ′(η) η′, in which η and η′ are both uncertain.
        eta = self._link(estimate, sample, VALUE)
        slope = family.slope(eta)
        bend = family.bend(eta) * value
        of_slope, of_level = (diags_array(weights, format="csc") for weights in (slope, bend))
        parts = [Part(estimate, x, self.deriv, of_slope), Part(estimate, x, VALUE, of_level)]
        return Functional(slope * value, parts)

    @property
    def needs_inverse_link(self) -> bool:
        """Whether the answer is the mean at `linear`, rather than that itself."""
        return not (self.on_link_scale or self.deriv.order)

    def predict(self, sample: Sample) -> FloatArray:
        """Give the answer at each row."""
        if not len(sample):
            return np.empty(0)
        value = self.checked(self.linear(sample))
        return self.mean(value) if self.needs_inverse_link else value

    def checked(self, functional: Functional) -> FloatArray:
        """Give its values. A term's share is a convention, which aliasing does not upset."""
        return functional.estimable() if self.terms is None else functional.value

    def mean(self, eta: FloatArray) -> FloatArray:
        """Give the mean, with NaN and a warning where the link has none."""
        family = self.model.family
        if (undefined := family.is_undefined(eta)).any():
            warn(
                f"The {family.link_name} link gives no mean at {undefined.sum()} points, which get "
                'NaN. With link="log" there is one everywhere.'
            )
            eta = np.where(undefined, np.nan, eta)
        return family.mean(eta)

    def _link(self, estimate: Estimate, sample: Sample, deriv: Derivative) -> FloatArray:
        eta = estimate.predict(sample.x, deriv)
        if not sample.x:  # y ~ 1 gives its one value
            eta = np.resize(eta, len(sample))
        is_offset = sample.offset is not None and not deriv.order and self.terms is None
        return eta + sample.offset if is_offset else eta  # type: ignore[operator]

    def _axis(self, wrt: str | None) -> str:
        """Find the predictor to differentiate along, and refuse one that cannot move alone."""
        numeric = [variable.label for variable in self.variables if variable.kind != "factor"]
        if wrt is None and len(numeric) != 1:
            remedy = f"Name one with wrt=, of {listing(numeric)}." if numeric else "Use contrast()."
            raise NonparamError(
                f"deriv needs one numeric predictor, and there are {len(numeric)}. {remedy}"
            )
        if wrt is None:
            return numeric[0]
        spelled = {label.replace(" ", ""): label for label in numeric}
        label = spelled.get(str(wrt).replace(" ", "")) or checks.one_of("wrt", wrt, numeric)
        sources = self.model.frame.schema.predictors
        columns = set(names_in(sources[label].node))
        for other in (variable.label for variable in self.variables):
            if other != label and columns & set(names_in(sources[other].node)):
                raise NonparamError(
                    f"{label} cannot change while {other} stays as it is. Write them as one term, "
                    "such as poly(x, 2) for x + I(x^2), or use contrast()."
                )
        return label


def each_term(model: FittedModel, terms: Any, deriv: Any, wrt: str | None) -> dict[str, Question]:
    """Ask of each term by itself, with a derivative along `wrt` or else along its own predictor."""
    labels = None if terms is None else find_terms(model, terms)
    shared = Derivative(checks.whole("deriv", deriv, 0, 3))
    if wrt is not None:
        shared = Question.of(model, labels, deriv, wrt, "link").deriv
    questions = {}
    for part in model.solution.components:
        if labels is None or part.label in labels:
            questions[part.label] = Question(model, (part.label,), shared, True)
            if deriv and wrt is None and any(v.kind != "factor" for v in part.variables):
                questions[part.label] = Question.of(model, part.label, deriv)
    return questions


def find_terms(model: FittedModel, names: Any) -> tuple[str, ...]:
    """Find terms by their labels, with or without spaces and options: s(x) for s(x, df = 5)."""
    labels = [part.label for part in model.solution.components]
    names = list(names) if isinstance(names, Collection) and not isinstance(names, str) else [names]
    if not names:
        raise NonparamError(f"terms must name at least one of {listing(labels)}.")
    return tuple(dict.fromkeys(label for name in names for label in _named(name, labels)))


def _named(name: Any, labels: list[str]) -> list[str]:
    wanted, bare = str(name).replace(" ", ""), {k.replace(" ", ""): k for k in labels}
    if wanted in bare:
        return [bare[wanted]]
    call, _, level = wanted.partition("):")
    stem = call.removesuffix(")")
    found = []
    for text, label in bare.items():
        own, _, own_level = text.partition("):")
        # What follows the predictors named must be an option, not another predictor.
        options = own.removesuffix(")").removeprefix(stem)
        is_same = not options or (options[0] == "," and _is_option(options[1:].split(",")[0]))
        if "(" in stem and own.startswith(stem) and is_same and level in ("", own_level):
            found.append((bool(own_level) and not level, label))
    alone = [label for is_level, label in found if not is_level]
    return alone or [label for _, label in found] or [checks.one_of("terms", name, labels)]


def _is_option(argument: str) -> bool:
    return "=" in argument or argument[:1].isdigit()
