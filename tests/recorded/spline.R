source("common.R")
options(warn = -1)

record <- function(d, ...) {
  fit <- smooth.spline(d$x, d$y, d$w, ...)
  at <- thin(length(fit$x), 15)
  new <- seq(min(d$x) - 1, max(d$x) + 1, length.out = 9)
  c(fit[c("df", "spar", "lambda", "ratio", "crit", "cv.crit", "pen.crit")],
    list(at = at - 1, x = fit$x[at], y = fit$y[at], w = fit$w[at], yin = fit$yin[at],
         lev = fit$lev[at], nk = fit$fit$nk, coef = fit$fit$coef[1:4], new = new,
         predict = lapply(0:3, function(k) predict(fit, new, deriv = k)$y),
         printed = capture.output(print(fit))))
}

fits <- lapply(load_samples(), function(d) list(
  spar = record(d, spar = 0.7), lambda = record(d, lambda = 1e-3), df = record(d, df = 6),
  gcv = record(d), cv = record(d, cv = TRUE), nknots = record(d, nknots = 8, spar = 0.3),
  penalty = record(d, penalty = 1.4, df.offset = 1)
))

# Here R's search ends far from the minimum of GCV.
set.seed(61)
x <- runif(30)
y <- sin(2 * pi * x) + rnorm(30, sd = 0.3)
missed <- list(x = x, y = y, df = smooth.spline(x, y)$df,
               narrowed = smooth.spline(x, y, control.spar = list(low = 0.5))[c("df", "cv.crit")])

d <- load_samples()$even
save_json(list(fits = fits, missed = missed, all_knots = record(d, all.knots = TRUE, spar = 0.8),
               knot_counts = sapply(c(4:300, 799:801, 3199:3202, 5000, 1e6), .nknots.smspl)),
          "spline")
