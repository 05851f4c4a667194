# Simulated data sets that the other scripts run R on.
source("common.R")
set.seed(20270102)

curve_of <- function(x, noise = 0.3, weights = FALSE) {
  u <- (x - min(x)) / diff(range(x))
  data <- list(x = signif(x, 9), y = signif(sin(7 * u) + 2 * u + rnorm(length(x), sd = noise), 6))
  if (weights) data$w <- round(runif(length(x), 0.2, 3), 2)
  data
}

samples <- list(
  tiny = curve_of(runif(10, 0, 5)),
  small = curve_of(rnorm(35, 10, 2)),
  even = curve_of(seq(0, 1, length.out = 94)),
  ties = curve_of(round(runif(150, 2, 60))),
  weighted = curve_of(runif(200, -3, 3), weights = TRUE),
  weighted_ties = curve_of(round(rnorm(300, 50, 10)), weights = TRUE),
  skewed = curve_of(rlnorm(500, sdlog = 0.5), noise = 0.15),
  gapped = curve_of(sample(c(runif(200, 0, 4), runif(200, 6, 10)))),
  large = curve_of(runif(5000, 0, 100), noise = 1)
)
jsonlite::write_json(samples, "samples.json", digits = I(9))
