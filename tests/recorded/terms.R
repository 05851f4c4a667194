# mgcv's interactions, adaptive splines, selection and thin plates, by REML on simulated data.
source("common.R")
suppressMessages(library(mgcv))
set.seed(16)
n <- 240
d <- data.frame(x = runif(n), z = runif(n)^1.5, u = runif(n), v = runif(n, 1, 2))
d$month <- sample(12, n, TRUE)
d$w <- runif(n, 0.5, 2)
eta <- with(d, sin(6 * x) + z + 2 * sin(4 * x) * cos(4 * z) + cospi(month / 6) * u)
d$y <- eta + rnorm(n, 0, 0.3)
d$peak <- 2 * exp(-300 * (d$x - 0.3)^2) + d$x + rnorm(n, 0, 0.2)
d$count <- rpois(n, exp(1 + eta / 2))
d$event <- rbinom(n, 1, plogis(eta))
d <- round(d, 4)

# Our knots for a given k are distinct values, evenly spaced in rank.
by_rank <- function(x, k) {
  x <- sort(unique(x))
  c(x[floor(1 + (seq_len(k - 1) - 1) * ((length(x) - 1) / (k - 1)))], max(x))
}
knots <- c(lapply(d[c("x", "z", "u")], by_rank, 6), list(month = by_rank(1:13, 6)))
rows <- thin(n, 20)

case <- function(ours, theirs = ours, family = "gaussian", select = FALSE, weights = NULL,
                 count = n, at = knots) {
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  fit <- gam(as.formula(theirs), family, d[1:count, ], weights = prior, knots = at,
             method = "REML", select = select, control = list(newton = list(conv.tol = 1e-9)))
  found <- predict(fit, d[rows, ], se.fit = TRUE)
  terms <- predict(fit, d[rows, ], type = "terms")
  list(formula = ours, family = family, select = select, weights = weights, count = count,
       link = signif(c(unname(found$fit)), 7), edf = sum(fit$edf),
       last_term = signif(unname(terms[, ncol(terms)]), 7),
       unit_se = signif(c(unname(found$se.fit)) / sqrt(fit$sig2), 7))
}

main <- "s(x, bs = 'cr', k = 6) + s(z, bs = 'cr', k = 6)"
three <- paste(main, "+ s(u, bs = 'cr', k = 6)")
cyclic <- "(month, u, bs = c('cc', 'cr'), k = 6"
save_json(list(data = as.list(d), rows = rows - 1, cases = list(
  case(paste("y ~", main, "+ ti(x, z, k = 6)")),
  case(paste("y ~", main, "+ ti(x, z, k = 6)"), weights = "w"),
  case(paste("count ~", main, "+ ti(x, z, k = 6)"), family = "poisson"),
  case("y ~ ti(x, k = 6) + ti(z, k = 6) + ti(x, z, k = 6, by = v)"),
  case("y ~ ti(z, k = 6) + ti(x, k = 6, by = v)"),
  case(paste0("y ~ te", cyclic, ", period = 12)"), paste0("y ~ te", cyclic, ")")),
  case(paste0("y ~ te(x, z, k = 6) + ti", cyclic, ", period = 12)"),
       paste0("y ~ te(x, z, k = 6) + ti", cyclic, ")")),
  case(paste("y ~", three), select = TRUE),
  case(paste("event ~", three), family = "binomial", select = TRUE),
  case("y ~ s(z, bs = 'cr', k = 6)", select = TRUE),
  case("y ~ te(x, z, k = 6)", select = TRUE),
  case(paste("y ~", main, "+ ti(x, z, k = 6)"), select = TRUE),
  case("peak ~ s(x, bs = 'ad', k = 40)", at = NULL),
  case("peak ~ s(x, bs = 'ad', k = 25, m = 3)", at = NULL),
  case("peak ~ s(x, bs = 'ad', k = 25, m = 4)", at = NULL),
  case("count ~ s(x, bs = 'ad', k = 20, m = 3)", family = "poisson", at = NULL),
  case("y ~ s(x, z, u, k = 90)", count = 90, at = NULL),
  case("count ~ s(x, z, u, k = 90)", family = "poisson", count = 90, at = NULL)
)), "terms")
