# Binned densities, bandwidth rules and binned local polynomials.
source("common.R")
suppressMessages(library(KernSmooth))
options(warn = -1)

few <- function(y) y[thin(length(y), 12)]
curve <- function(fit) list(x = range(fit$x), y = few(fit$y))
surface <- function(fit) list(x1 = range(fit$x1), x2 = range(fit$x2), fhat = c(t(fit$fhat))[thin(length(fit$fhat), 24)])
each <- function(names, f) sapply(names, f, simplify = FALSE)

record <- function(data) {
  x <- data$x
  y <- data$y
  h <- sd(x) / 2
  inner <- range(x) + c(0.13, -0.21) * diff(range(x))
  w <- if (is.null(data$w)) seq_along(x) else data$w
  list(
    rules = list(
      nrd0 = bw.nrd0(x), nrd = bw.nrd(x), ucv = bw.ucv(x), bcv = bw.bcv(x),
      sj = bw.SJ(x), sj_dpi = bw.SJ(x, method = "dpi"), sj_fine = bw.SJ(x, nb = 1e5, tol = 1e-9),
      ucv_options = bw.ucv(x, nb = 300, lower = h / 5, upper = 3 * h, tol = h / 1000),
      ucv_shifted = bw.ucv(x - 3.5), dpik = dpik(x), dpik_levels = sapply(0:5, function(l) dpik(x, level = l)),
      dpik_options = dpik(x, "iqr", kernel = "biweight", gridsize = 250, range.x = inner, truncate = FALSE),
      dpik_canonical = dpik(x, "stdev", canonical = TRUE)
    ),
    bkde = c(
      each(c("normal", "box", "epanech", "biweight", "triweight"), function(k) curve(bkde(x, k))),
      list(canonical = curve(bkde(x, "epanech", TRUE, h, 150)),
           truncated = curve(bkde(x, bandwidth = h, range.x = inner)),
           moved = curve(bkde(x, bandwidth = h, range.x = inner, truncate = FALSE)))
    ),
    density = c(
      each(c("gaussian", "epanechnikov", "rectangular", "triangular", "biweight", "cosine", "optcosine"),
           function(k) curve(density(x, kernel = k))),
      list(weighted = curve(density(x, h, weights = w / sum(w))),
           window = curve(density(x, "SJ", 0.8, n = 700, from = inner[1], to = inner[2], ext = 1)),
           width = curve(density(x, kernel = "epan", width = 3 * h, cut = 1, n = 50)),
           old = curve(density(x, old.coords = TRUE)),
           missing = curve(density(c(x, NA, Inf), na.rm = TRUE)))
    ),
    printed = capture.output(print(density(x)))[-(1:3)],
    bkde2D = list(
      plain = surface(bkde2D(cbind(x, y), c(dpik(x), dpik(y)))),
      options = surface(bkde2D(cbind(x, y), c(h, 0.4), c(30, 45), list(inner, range(y))))
    ),
    locpoly = list(
      linear = curve(locpoly(x, y, bandwidth = h)),
      constant = curve(locpoly(x, y, degree = 0, bandwidth = h, gridsize = 77)),
      slope = curve(locpoly(x, y, drv = 1, bandwidth = 2 * h)),
      bend = curve(locpoly(x, y, drv = 2, bandwidth = 2 * h)),
      moved = curve(locpoly(x, y, bandwidth = h, range.x = inner, truncate = FALSE)),
      varying = curve(locpoly(x, y, bandwidth = seq(h, 3 * h, length.out = 401))),
      density = curve(locpoly(x, bandwidth = h))
    ),
    dpill = tryCatch(dpill(x, y), error = function(e) NA),
    dpill_options = tryCatch(dpill(x, y, 3, 30, 0.03, 0.1, 200), error = function(e) NA)
  )
}

save_json(lapply(load_samples(), record), "binned")
