# R's habits in formulas: matrices, prefixes, several predictors in poly() and gam's lo().
source("common.R")

i <- 0:59
x <- (i * 0.6180339887) %% 1
z <- 10 * ((i * 0.7548776662) %% 1)^2
u <- cos(i)
y <- sin(6 * x) + sqrt(z) + 0.3 * cos(2.4 * i * i)
tied <- round(15 * x^2)
X <- cbind(x, z, deparse.level = 0)
N <- cbind(p = x, q = z)

linear <- c("X", "N * u", "X[, 2] + u", "cbind(x, w = u)", "splines::ns(x, 3)", "poly(x, z)",
            "poly(x, z, degree = 3)", "poly(x, z, u, degree = 2, raw = TRUE)", "poly(X, degree = 2)",
            "polym(x, z, degree = 2)", "u + x %in% (z + u)", "scale(x, scale = FALSE)",
            "scale(x, center = FALSE)", "scale(x, 1, 4)", "pmin(x, z, u)", "I(x/max(x, z))")
suppressMessages(library(gam))
local <- c("lo(x)", "lo(tied, span = 0.7)", "lo(x, z)", "lo(tied, round(z))")
# What lo() means, without gam's interpolation: a loess of the means at the distinct points.
merged <- function(points, span, degree) {
  means <- aggregate(list(y = y), points, mean)
  counts <- aggregate(list(n = y), points, length)$n
  unname(predict(loess(y ~ ., means, counts, span = span, degree = degree, normalize = FALSE,
                       surface = "direct"), points))
}
halves <- c(0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 1.15, 2.675, -0.15, 1.005, 25, 35, 1e15 + 0.5)

save_json(list(
  linear = lapply(setNames(linear, linear), function(right) {
    fit <- lm(as.formula(paste("y ~", right)))
    list(names = names(coef(fit)), coef = unname(coef(fit)))
  }),
  local = lapply(setNames(local, local), function(right) {
    unname(fitted(gam(as.formula(paste("y ~", right)))))
  }),
  merged = list(
    "lo(tied, span = 0.7, degree = 2)" = merged(data.frame(tied), 0.7, 2),
    "lo(tied, round(z))" = merged(data.frame(tied, v = round(z)), 0.5, 1)
  ),
  halves = halves,
  rounded = lapply(-1:2, function(digits) round(halves, digits))
), "habits")
