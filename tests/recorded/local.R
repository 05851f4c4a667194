# ksmooth, lowess and loess on the simulated samples.
source("common.R")
samples <- load_samples()

record_loess <- function(data, formula = y ~ x, ...) {
  data$prior <- if (is.null(data$w)) rep(1, length(data$y)) else data$w
  data <- as.data.frame(data)
  exact <- nrow(data) <= 500
  model <- loess(formula, data, weights = prior, statistics = if (exact) "exact" else "none", ...)
  fitted <- unname(model$fitted[thin(nrow(data), 15)])
  if (!exact) return(list(fitted = fitted))
  at <- data[thin(nrow(data), 5), ]
  at$x <- (at$x + mean(data$x)) / 2
  found <- predict(model, at, se = TRUE)
  list(fitted = fitted, fit = unname(predict(model, at)), se = unname(found$se.fit), df = found$df,
       s = model$s, one_delta = model$one.delta, two_delta = model$two.delta,
       trace_hat = model$trace.hat)
}

record <- function(data) {
  x <- data$x
  y <- data$y
  h <- diff(range(x)) / 20
  some <- function(result) result$y[thin(length(result$y), 30)]
  pair <- c(data, list(z = 100 * cos(seq_along(x) * 2.4)))
  list(
    ksmooth = list(
      default = some(ksmooth(x, y)),
      normal = some(ksmooth(x, y, "normal", h, n.points = 30)),
      narrow = some(ksmooth(x, y, "normal", h / 30, n.points = 401)),
      box = some(ksmooth(x, y, "box", 2, range.x = c(-5, 65), n.points = 71)),
      points = some(ksmooth(x, y, "normal", 3 * h, x.points = x))
    ),
    lowess = list(
      default = some(lowess(x, y)),
      narrow = some(lowess(x, y, f = 0.1, iter = 1)),
      every = some(lowess(x, y, f = 0.3, iter = 0, delta = 0))
    ),
    loess = list(
      default = record_loess(data),
      linear = record_loess(data, span = 0.45, degree = 1, cell = 0.1),
      constant = record_loess(data, span = 0.5, degree = 0),
      wide = record_loess(data, span = 2),
      direct = record_loess(data, span = 0.6, surface = "direct"),
      robust = record_loess(data, family = "symmetric"),
      robust_direct = record_loess(data, family = "symmetric", surface = "direct"),
      pair = record_loess(pair, y ~ x + z, span = 0.9, surface = "direct"),
      raw_pair = record_loess(pair, y ~ x + z, degree = 1, normalize = FALSE, surface = "direct")
    )
  )
}
save_json(lapply(samples, record), "local")
