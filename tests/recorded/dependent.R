# Correlated and clustered errors, on simulated data: nlme's gls, sandwich's jackknife, mgcv's gamm.
source("common.R")
library(nlme)
set.seed(14)

n <- 60
d <- data.frame(id = rep(1:6, c(4, 6, 8, 12, 14, 16)), t = sort(sample(90, n)), x = round(runif(n), 3))
d$uneven <- round(d$t + runif(n, -0.45, 0.45), 2)
d$w <- round(runif(n, 0.5, 2), 2)
d$y <- round(d$x + sin(d$t / 12) + as.numeric(arima.sim(list(ar = 0.6), 90))[d$t] / 2, 3)
d$zigzag <- round(d$x + as.numeric(arima.sim(list(ar = -0.6), 90))[d$t], 3)
d$count <- rpois(n, exp(d$x + d$id / 5))
d$row <- seq_len(n)

tight <- glsControl(msTol = 1e-14, tolerance = 1e-10)
by_gls <- function(formula, correlation, ...) {
  fit <- gls(formula, d, correlation, control = tight, ...)
  list(rho = unname(coef(fit$modelStruct$corStruct, FALSE)), coef = unname(coef(fit)),
       se = unname(sqrt(diag(vcov(fit)))), sigma = fit$sigma,
       f = anova(fit, type = "marginal")[-1, "F-value"])
}
gls_fits <- list(
  gapped = by_gls(y ~ x + t, corAR1(0.5, ~t)),
  negative = by_gls(zigzag ~ x + t, corAR1(-0.5, ~t)),
  grouped = by_gls(y ~ x + t, corAR1(0.5, ~ t | id)),
  uneven = by_gls(y ~ x + t, corCAR1(0.5, ~uneven)),
  weighted = by_gls(y ~ x + t, corAR1(0.5, ~t), weights = varFixed(~ I(1 / w)))
)

jackknife <- function(fit) unname(sandwich::vcovJK(fit, cluster = ~id, center = "estimate"))
clustered <- list(plain = jackknife(lm(y ~ x + t, d)),
                  weighted = jackknife(lm(y ~ x + t, d, weights = w)))

knots <- seq(1, n, length.out = 8)
mixed <- mgcv::gamm(y ~ s(row, bs = "cr", k = 8) + x, data = d, knots = list(row = knots),
                    correlation = corAR1(0.5, ~row), method = "REML")
spline <- list(rho = unname(coef(mixed$lme$modelStruct$corStruct, FALSE)), knots = knots,
               fitted = unname(fitted(mixed$gam)), edf = sum(mixed$gam$edf))

save_json(list(data = as.list(d), gls = gls_fits, jackknife = clustered, gamm = spline), "dependent")
