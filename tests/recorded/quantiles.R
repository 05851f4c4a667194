# quantreg's linear quantiles of simulated data, with their standard errors.
source("common.R")
suppressMessages({ library(quantreg); library(splines) })
set.seed(20270104)
n <- 301
d <- data.frame(x = round(runif(n, 0, 3), 4), u = round(rnorm(n), 4), w = round(runif(n, 0.3, 3), 2),
                g = sample(c("a", "b", "c"), n, TRUE))
d$y <- round(1 + 2 * d$x - d$u + (d$g == "b") + (0.5 + d$x / 2) * rnorm(n), 5)

case <- function(formula, level, weights = NULL) {
  d$prior <- if (is.null(weights)) rep(1, n) else d[[weights]]
  fit <- rq(as.formula(formula), level, d, weights = prior)
  r <- d$y - predict(fit, d)
  list(formula = formula, level = level, weights = weights, coef = I(unname(coef(fit))),
       loss = sum(d$prior * r * (level - (r < 0))),
       aic = AIC(fit)[1], se = I(unname(summary(fit, se = "nid")$coef[, 2])))
}

save_json(list(data = as.list(d), cases = list(
  case("y ~ 1", 0.3),
  case("y ~ x", 0.9),
  case("y ~ 0 + x", 0.25),
  case("y ~ x + u + g", 0.43),
  case("y ~ x + u + g", 0.75, "w"),
  case("y ~ x * g + u", 0.05),
  case("y ~ ns(x, 4) + u", 0.8)
)), "quantiles")
