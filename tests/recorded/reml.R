# mgcv's penalised fits by REML, on our knots, for the simulated frame of additive.R.
source("common.R")
suppressMessages(library(mgcv))
d <- as.data.frame(jsonlite::read_json("additive.json", simplifyVector = TRUE)$data)
d$g <- factor(d$g)
inner <- list(x = seq(0.3, 2.7, 0.3), u = seq(-1.5, 1.5, 0.5))
knots <- lapply(c(x = "x", u = "u"), function(v) c(min(d[[v]]), inner[[v]], max(d[[v]])))
smooths <- c(X = "s(x, bs = 'cr', k = 11)", U = "s(u, bs = 'cr', k = 9)")

# In a formula here, X and U stand for the two smooths.
case <- function(formula, family, link, weights = NULL) {
  d$prior <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  text <- sub("U", smooths[["U"]], sub("X", smooths[["X"]], formula))
  chosen <- do.call(if (family == "gamma") "Gamma" else family, list(link))
  fit <- gam(as.formula(text), chosen, d, weights = prior, knots = knots, method = "REML",
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
  rows <- thin(nrow(d))
  list(formula = formula, family = family, link = link, weights = weights,
       fitted = unname(fitted(fit)[rows]), edf = sum(fit$edf), deviance = deviance(fit),
       unit_se = unname(predict(fit, se.fit = TRUE)$se.fit[rows] / sqrt(fit$sig2)))
}

save_json(list(rows = thin(nrow(d)) - 1, cases = list(
  case("y ~ X", "gaussian", "identity"),
  case("y ~ X + U + g", "gaussian", "identity", "w"),
  case("amount ~ X + U", "gaussian", "log"),
  case("event ~ X", "binomial", "logit"),
  case("event ~ X + U + g", "binomial", "logit"),
  case("event ~ X + U", "binomial", "probit"),
  case("event ~ X + U", "binomial", "cloglog"),
  case("I(wins/trials) ~ X + U + g", "binomial", "logit", "trials"),
  case("I(wins/trials) ~ X + U", "quasibinomial", "logit", "trials"),
  case("count ~ X + U + g + offset(log(w))", "poisson", "log"),
  case("count ~ X + U", "poisson", "sqrt"),
  case("count ~ X + U", "quasipoisson", "log"),
  case("amount ~ X + U + g", "gamma", "log"),
  case("amount ~ X + U", "gamma", "log", "w"),
  case("amount ~ X + U", "gamma", "inverse"),
  case("amount ~ X + U", "gamma", "identity")
)), "reml")
