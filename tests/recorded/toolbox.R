# supsmu, runmed, isoreg, ecdf, kde2d, dpih, loess.smooth and the basis matrices, on the samples.
source("common.R")
library(splines)
samples <- load_samples()

record <- function(data) {
  x <- data$x
  y <- data$y
  n <- length(x)
  w <- if (is.null(data$w)) rep(1, n) else data$w
  some <- function(values, most = 12) I(as.vector(values)[thin(length(values), most)])
  unit <- (x - min(x)) / diff(range(x))
  beyond <- min(x) + diff(range(x)) * c(-0.1, 0.3, 1.2)
  gaps <- replace(y, seq(2, n, by = 7), NA)
  iso <- isoreg(x, y)
  binary <- isoreg(x, as.numeric(y > 1))
  basis <- function(made, new = beyond) {
    list(values = some(t(made), 20), new = some(t(suppressWarnings(predict(made, new))), 20))
  }
  list(
    supsmu = list(
      default = some(supsmu(x, y, w)$y),
      bass = some(supsmu(x, y, w, bass = 7)$y),
      fixed = some(supsmu(x, y, w, span = 0.3)$y),
      periodic = some(supsmu(unit, y, w, periodic = TRUE)$y)
    ),
    runmed = list(
      median = c(head(runmed(y, 9), 6), tail(runmed(y, 9), 6)),
      constant = some(runmed(y, 5, "constant")),
      wide = some(runmed(y, 2 * (n %/% 3) + 1)),
      gaps = some(runmed(gaps, 7)),
      gaps_down = some(runmed(gaps, 3, "keep", na.action = "-Big"))
    ),
    isoreg = list(
      yf = some(iso$yf), yc = some(iso$yc), knots = some(iso$iKnots), fitted = some(fitted(iso)),
      steps = as.stepfun(iso)(c(beyond, x[1:5])), binary_knots = some(binary$iKnots)
    ),
    ecdf = list(
      values = ecdf(x)(c(beyond, x[1:5])), quantiles = unname(quantile(ecdf(x))),
      summary = as.vector(summary(ecdf(x)))
    ),
    kde2d = list(
      default = some(t(MASS::kde2d(x, y)$z)),
      given = some(t(MASS::kde2d(x, y, c(3, 1), c(7, 5), c(0, 9, -1, 2))$z))
    ),
    dpih = c(sapply(0:5, function(level) KernSmooth::dpih(x, level = level)),
             KernSmooth::dpih(y, "iqr", gridsize = 101, range.x = c(0, 2), truncate = FALSE)),
    loess_smooth = list(
      default = some(loess.smooth(x, y)$y),
      given = some(loess.smooth(x, y, 0.9, 2, "gaussian", 11, cell = 0.3)$y)
    ),
    bases = list(
      bs = basis(bs(x, df = 6)),
      bs_knots = basis(bs(x, knots = mean(x), degree = 2, intercept = TRUE)),
      ns = basis(ns(x, df = 4)),
      ns_inner = basis(ns(x, df = 3, intercept = TRUE, Boundary.knots = quantile(x, c(0.1, 0.9)))),
      poly = basis(poly(x, 4)),
      raw = basis(poly(x, 3, raw = TRUE)),
      pair = basis(poly(x, y, degree = 3), cbind(beyond, 0:2))
    ),
    knots = unname(attr(bs(x, df = 6), "knots")),
    coefs = attr(poly(x, 4), "coefs")
  )
}
save_json(lapply(samples, record), "toolbox")
