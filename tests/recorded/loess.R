# loess with R's default statistics, and with several predictors, on the simulated samples.
source("common.R")
samples <- load_samples()

record <- function(data) {
  i <- seq_along(data$x)
  data <- as.data.frame(data)
  if (is.null(data$w)) data$w <- 1
  data <- transform(data, z = 100 * cos(i * 2.4), u = sin(i * i), v = cos(0.7 * i * i))
  data$y <- data$y + data$z * data$u / 100
  at <- data[thin(nrow(data), 4), ]
  at <- transform(at, x = (x + mean(data$x)) / 2, z = z / 2, u = u / 2, v = v / 2)
  models <- list(
    curve = loess(y ~ x, data, w),
    line = loess(y ~ x, data, w, span = 0.4, degree = 1, trace.hat = "approximate"),
    constant = loess(y ~ x, data, w, degree = 0, family = "symmetric"),
    pair = loess(y ~ x * z, data, w),
    exact_pair = loess(y ~ x + z, data, w, span = 0.5, degree = 1, statistics = "exact"),
    robust_pair = loess(y ~ x * z, data, w, family = "symmetric", normalize = FALSE),
    parametric = loess(y ~ z * x, data, w, parametric = "z", drop.square = "z", enp.target = 9),
    direct = loess(y ~ x * z * u, data, w, parametric = "u", drop.square = c("x", "u"),
                   surface = "direct"),
    triple = loess(y ~ x * z * u, data, w, degree = 1, trace.hat = "approximate"),
    four = loess(y ~ x + z + u + v, data, w, span = 1.5, cell = 0.3)
  )
  found <- lapply(models, function(model) {
    c(model[c("enp", "s", "one.delta", "two.delta", "trace.hat")],
      list(fitted = unname(model$fitted[thin(nrow(data), 8)]), fit = unname(predict(model, at)),
           se = unname(predict(model, at, se = TRUE)$se.fit)))
  })
  # Of three or more models, R gives each F the numerator df of the next. So p comes from pairs.
  table <- as.list(anova(models$line, models$pair, models$curve))
  table[["Pr(>F)"]] <- c(anova(models$line, models$pair)[, 4], anova(models$pair, models$curve)[2, 4])
  c(found, list(anova = table))
}
save_json(lapply(samples[c("small", "even", "weighted", "weighted_ties", "skewed")], record), "loess")
