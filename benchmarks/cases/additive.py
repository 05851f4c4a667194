"""Linear, generalised linear and additive models, surfaces, and their tables."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import Case

import nonparam

MGCV = "library(mgcv); d$g <- factor(d$g)"
FOUR = "s(a) + s(b) + s(c) + s(e)"
FOUR_IN_R = " + ".join(f's({x}, bs = "cr", k = 20)' for x in "abce")
# mgcv's default of 5 × 5 cannot fit this surface, so its te() gets a basis that can.
SURFACES = {
    "te(a, c)": "te(a, c, k = c(8, 16))",
    "s(a, c)": "s(a, c)",
    "s(c, by=g)": "s(c, by = g) + g",
}
LINEAR = "ns(a, 4) + b * g + c"


def additive_data(n, shape="uniform"):
    """Simulate Gu and Wahba's three curves, an idle predictor e and a text factor g."""
    rng = np.random.default_rng(n)
    a, b, c, e = rng.uniform(size=(4, n))
    bumps = 0.2 * c**11 * (10 * (1 - c)) ** 6 + 10 * (10 * c) ** 3 * (1 - c) ** 10
    mean = 2 * np.sin(np.pi * a) + np.exp(2 * b) + bumps
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "e": e})
    frame = {"uniform": frame, "ties": frame.round(2), "skewed": np.exp(3 * frame)}[shape]
    return frame.assign(
        g=rng.choice(list("klmnopqr"), n),
        y=mean + 2 * rng.standard_normal(n),
        event=rng.binomial(1, 1 / (1 + np.exp(4 - mean / 2))),
    )


def fitted(formula, family, frame):
    return nonparam.fit(formula, frame, family=family).fitted


def fit_case(name, n, formula, peer, target, family="gaussian", shape="uniform", r_setup=MGCV):
    data, ours = partial(additive_data, shape=shape), partial(fitted, formula, family)
    return Case(name, n, data, ours, {peer.partition("(")[0]: peer}, target, r_setup=r_setup)


def bam(response, family="gaussian"):
    return f"bam({response} ~ {FOUR_IN_R}, {family}, d, discrete = TRUE)"


def gamrs(response, family, frame):
    from gamrs import Gam

    model = Gam(list("abce"), response, k_default=20, family=family)
    return model.fit(frame[list("abce")], frame[response].astype(float))


def four_smooths(name, n, response, family, target):
    case = fit_case(name, n, f"{response} ~ {FOUR}", bam(response, family), target, family)
    rival = {"gamrs": partial(gamrs, response, family)} if n == 1000 else {}  # later it is slower
    return replace(case, peers=case.peers | rival)


def answers():
    """Time a question at 1,000 points, once the noise has been estimated, beside the fit."""
    at, fit = {"c": np.linspace(0, 1, 1000)}, partial(nonparam.fit, f"y ~ {FOUR}")
    questions = {
        "contrast": lambda fit: fit.contrast(at, {"c": 0.5}),
        "term band": lambda fit: fit.interval(at, terms="s(c)"),
    }
    for (name, ask), n in product(questions.items(), (200, 10_000)):
        yield Case(f"{name} at 1,000 points", n, additive_data, ask, {"the fit": fit}, 1, fit)


def cases():
    yield from answers()
    for n, gaussian, binomial, linear in ((1000, 2, 2, 1), (200_000, 8, 5, 5)):
        yield four_smooths("four s()", n, "y", "gaussian", gaussian)
        yield four_smooths("four s(), binomial", n, "event", "binomial", binomial)
        yield fit_case("ns(x, 10)", n, "y ~ ns(c, 10)", "lm(y ~ ns(c, 10), d)", linear)
    exact, peer = "y ~ s(a, c, all_knots=TRUE)", 'Tps(cbind(a, c), y, scale.type = "unscaled")'
    yield fit_case("exact thin plate", 1000, exact, peer, 3, r_setup="library(fields)")

    for n, target in ((200, 1), (10_000, 2), (1_000_000, 2)):
        yield fit_case("four s()", n, f"y ~ {FOUR}", bam("y"), target)
        yield fit_case(
            "linear model", n, f"y ~ {LINEAR}", f"lm(y ~ {LINEAR}, d)", target, r_setup=""
        )
        peer = f"glm(event ~ {LINEAR}, binomial, d)"
        yield fit_case("logistic model", n, f"event ~ {LINEAR}", peer, target, "binomial")
        for ours, theirs in SURFACES.items():
            peer = f"bam(y ~ {theirs}, data = d, discrete = TRUE)"
            yield fit_case(ours, n, f"y ~ {ours}", peer, target)
        yield Case(
            "fit and summary, four s()",
            n,
            additive_data,
            lambda frame: str(nonparam.fit(f"y ~ {FOUR}", frame).summary()),
            {"bam": f"capture.output(summary({bam('y')}))"},
            target,
            r_setup=MGCV,
        )
        yield Case(
            "predict terms",
            n,
            additive_data,
            lambda given: given[0].predict(given[1], type="terms"),
            {"bam": 'predict(fit, d, type = "terms")'},
            target,
            lambda frame: (nonparam.fit(f"y ~ {FOUR}", frame), frame),
            f"{MGCV}; fit <- {bam('y')}",
        )
        yield Case(
            "anova",
            n,
            additive_data,
            nonparam.anova,
            {"drop1": 'drop1(fit, test = "F")'},
            target,
            partial(nonparam.fit, f"y ~ {LINEAR}"),
            f"fit <- lm(y ~ {LINEAR}, d)",
        )
    for shape in ("ties", "skewed"):
        yield fit_case(f"four s(), {shape}", 10_000, f"y ~ {FOUR}", bam("y"), 2, shape=shape)
