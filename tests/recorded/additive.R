# lm, glm, drop1, anova, mgcv and fields on one simulated frame.
source("common.R")
suppressMessages({ library(splines); library(mgcv); library(fields) })
set.seed(5)

n <- 160
d <- data.frame(
  x = round(runif(n, 0, 3), 4), u = round(rnorm(n), 4), year = sample(1990:2020, n, TRUE),
  g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("no", "yes"), n, TRUE),
  o = sample(1:5, n, TRUE), w = round(runif(n, 0.5, 3), 2), trials = sample(1:9, n, TRUE)
)
eta <- sin(2 * d$x) + 0.3 * d$u^2 + 0.4 * (d$g == "b") - 0.3
d$y <- round(eta + rnorm(n, sd = 0.4), 5)
d$event <- rbinom(n, 1, plogis(eta))
d$wins <- rbinom(n, d$trials, plogis(eta))
d$count <- rpois(n, d$w * exp(eta))
d$amount <- signif(rgamma(n, 4, 4 / exp(eta / 3)), 6)

linear <- function(formula, family = "gaussian", link = NULL, weights = NULL) {
  d$prior <- if (is.null(weights)) rep(1, n) else d[[weights]]
  text <- as.formula(formula)
  if (family == "gaussian" && is.null(link)) {
    fit <- lm(text, d, weights = prior)
  } else {
    chosen <- do.call(if (family == "gamma") "Gamma" else family, as.list(link))
    # glm stops early by default, with standard errors from the step before last.
    fit <- glm(text, chosen, d, weights = prior)
    for (again in 1:30) fit <- glm(text, chosen, d, weights = prior, start = coef(fit))
  }
  drops <- drop1(fit, test = if (inherits(fit, "glm")) "LRT" else "F")
  list(formula = formula, family = family, link = link, weights = weights,
       names = I(names(coef(fit))), table = unname(coef(summary(fit))),
       estimable = I(unname(!is.na(coef(fit)))), deviance = deviance(fit), aic = AIC(fit),
       fitted = unname(fitted(fit)[thin(n, 12)]), leverage = unname(hatvalues(fit)[thin(n, 12)]),
       drop_labels = I(rownames(drops)), drop_columns = names(drops),
       drops = unname(as.matrix(drops)))
}

models <- c(
  lapply(c(
    "y ~ 1", "y ~ x * g", "y ~ x:g", "y ~ g * h * u", "y ~ g:h", "y ~ 0 + g + h", "y ~ 0 + x + x:g",
    "y ~ g/x", "y ~ x:g + x:h", "y ~ g:h + g:factor(o)", "y ~ 0 + x:g + g:h", "y ~ ordered(o) * x",
    "y ~ I(x > 1) + log(x)", "y ~ x + I(2 * x) + u", "y ~ g + I(g == \"b\") + x",
    "y ~ year + I(year^2)", "y ~ year * g", "y ~ x + offset(u)", "y ~ ns(x, 4) * h",
    "y ~ bs(x, df = 4):bs(u, df = 3)", "y ~ x + poly(x, 3, raw = TRUE)", "y ~ cut(x, 3) * u"
  ), linear),
  list(
    linear("y ~ poly(x, 3) + g", weights = "w"),
    linear("event ~ ns(x, 3) + g", "binomial"),
    linear("event ~ x + u", "binomial", "probit"),
    linear("event ~ x + u", "binomial", "cloglog"),
    linear("I(wins/trials) ~ x * h", "binomial", weights = "trials"),
    linear("count ~ bs(x, df = 5) + g + offset(log(w))", "poisson"),
    linear("count ~ g + h", "poisson", "sqrt"),
    linear("amount ~ x + g", "gamma", weights = "w"),
    linear("amount ~ x + g", "gamma", "log"),
    linear("amount ~ x + g", "gaussian", "log")
  )
)

nested <- function(formulas, fitter, ...) {
  table <- do.call(anova, c(lapply(formulas, function(f) fitter(as.formula(f))), list(...)))
  list(formulas = formulas, columns = names(table), table = unname(as.matrix(table)))
}
comparisons <- list(
  gaussian = nested(c("y ~ x", "y ~ poly(x, 3)", "y ~ poly(x, 3) + g"), function(f) lm(f, d)),
  poisson = nested(c("count ~ x", "count ~ x + g"), function(f) glm(f, poisson, d), test = "Chisq")
)

# The same splines and penalty as ours, so that the whole search can be compared.
inner <- list(x = seq(0.3, 2.7, 0.3), u = seq(-1.5, 1.5, 0.5))
knots <- lapply(c(x = "x", u = "u"), function(v) c(min(d[[v]]), inner[[v]], max(d[[v]])))
additive <- function(method) {
  fit <- gam(y ~ s(x, bs = "cr", k = 11) + s(u, bs = "cr", k = 9) + g, data = d, knots = knots,
             method = method, control = list(newton = list(conv.tol = 1e-11)))
  list(fitted = unname(fitted(fit)[thin(n)]), edf = summary(fit)$edf,
       table = unname(summary(fit)$p.table), scale = fit$sig2,
       terms = unname(predict(fit, type = "terms")[thin(n), c("s(x)", "s(u)")]))
}

plate <- function(weights) {
  at <- cbind(c(0.5, 1.5, 4), c(0, -1, 2))
  fit <- Tps(cbind(d$x, d$u), d$y, weights = weights, scale.type = "unscaled", lambda = 0.05)
  list(df = fit$eff.df, fitted = c(fitted(fit))[thin(n)], at = at, predicted = c(predict(fit, at)))
}

save_json(list(
  data = as.list(d), rows = thin(n) - 1, few_rows = thin(n, 12) - 1, models = models,
  comparisons = comparisons,
  additive = list(reml = additive("REML"), gcv = additive("GCV.Cp")),
  plates = list(plain = plate(rep(1, n)), weighted = plate(d$w / mean(d$w)))
), "additive")
