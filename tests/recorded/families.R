# glm.nb, polr and mgcv's extended families, on a simulated frame.
source("common.R")
suppressMessages({library(mgcv); library(MASS)})
set.seed(16)
n <- 240
d <- data.frame(x = round(runif(n, 0, 3), 3), u = round(runif(n, -2, 2), 3),
                g = sample(c("a", "b", "c"), n, TRUE), w = sample(1:3, n, TRUE))
eta <- with(d, sin(2 * x) + 0.3 * u^2 - 0.5 * (g == "b"))
d$count <- rnbinom(n, size = 2.5, mu = exp(1 + eta))
d$cost <- round(rTweedie(exp(eta), p = 1.4, phi = 1.5), 3)
d$share <- round(rbeta(n, 9 * plogis(eta - 0.5), 9 * plogis(0.5 - eta)), 4)
d$wild <- round(eta + 0.4 * rt(n, 4.5), 3)
d$time <- round(exp(1 + eta / 3) * rgamma(n, 9, 9), 3)
d$rating <- findInterval(1.5 * eta + rlogis(n), c(-1, 0.2, 2)) + 1
d$wins <- rbinom(n, 3 * d$w, plogis(eta))
inner <- list(x = seq(0.3, 2.7, 0.3), u = seq(-1.5, 1.5, 0.5))
knots <- lapply(c(x = "x", u = "u"), function(v) c(min(d[[v]]), inner[[v]], max(d[[v]])))
rows <- thin(n, 20)
prior <- function(weights) if (is.null(weights)) rep(1, n) else d[[weights]]
table_of <- function(fit) unname(coef(summary(fit))[, 1:2])

# In a formula here, X and U stand for the two smooths.
smooth <- function(formula, family, chosen, params, weights = NULL) {
  d$prior <- prior(weights)
  fitted_rows <- d
  # scat leaves weights out of the EDF and the standard errors, so write them out as rows.
  if (family == "t") fitted_rows <- transform(d[rep(1:n, d$prior), ], prior = 1)
  text <- sub("U", "s(u, bs = 'cr', k = 9)", sub("X", "s(x, bs = 'cr', k = 11)", formula))
  fit <- gam(as.formula(text), chosen, fitted_rows, weights = prior, knots = knots, method = "REML",
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
  link <- predict(fit, d, se.fit = TRUE)
  # Our ordinal link has no intercept, as polr's has none.
  shift <- if (family == "ordinal") coef(fit)[[1]] else 0
  list(formula = formula, family = family, link = if (family != "ordinal") fit$family$link,
       weights = weights, eta = unname(link$fit[rows]) - shift, se = unname(link$se.fit[rows]),
       edf = sum(fit$edf), params = I(unname(params(fit)) - shift))
}
own <- function(fit) fit$family$getTheta(TRUE)
with_scale <- function(fit) c(own(fit), fit$reml.scale)

negative_binomial <- function(formula, weights = NULL) {
  d$prior <- prior(weights)
  fit <- glm.nb(as.formula(formula), d, weights = prior, control = glm.control(1e-13, 100))
  list(formula = formula, weights = weights, table = table_of(fit), theta = fit$theta,
       aic = AIC(fit), deviance = deviance(fit), null = fit$null.deviance)
}
ordinal <- function(formula, weights = NULL) {
  d$prior <- prior(weights)
  d$rating <- factor(d$rating)
  fit <- polr(as.formula(formula), d, weights = prior, Hess = TRUE,
              control = list(reltol = 1e-15, maxit = 1000))
  list(formula = formula, weights = weights, table = table_of(fit)[seq_along(coef(fit)), ],
       cuts = table_of(fit)[-seq_along(coef(fit)), ], aic = AIC(fit), deviance = deviance(fit),
       probabilities = unname(fitted(fit)[rows[1:5], ]))
}
plain <- function(formula, family) {
  fit <- glm(as.formula(formula), family, d, control = glm.control(1e-13, 100))
  list(formula = formula, family = fit$family$family, table = table_of(fit), aic = AIC(fit),
       deviance = deviance(fit))
}

save_json(list(
  data = d, rows = rows - 1,
  nb = list(negative_binomial("count ~ x + u + g"),
            negative_binomial("count ~ x + g + offset(log(time))", "w")),
  nb_test = anova(glm.nb(count ~ x, d), glm.nb(count ~ x + g, d))[2, "LR stat."],
  ordinal = list(ordinal("rating ~ x + u + g"), ordinal("rating ~ x * g", "w")),
  plain = list(plain("time ~ x + g", inverse.gaussian),
               plain("cbind(wins, 3 * w - wins) ~ x + g", binomial)),
  smooth = list(
    smooth("count ~ X + U + g", "nb", nb(), own),
    smooth("count ~ X + offset(log(time))", "nb", nb(), own, "w"),
    smooth("count ~ X + U", "nb", nb(link = "sqrt"), own),
    smooth("cost ~ X + U + g", "tweedie", tw(), with_scale),
    smooth("share ~ X + U + g", "beta", betar(), own),
    smooth("share ~ X + U", "beta", betar(link = "probit"), own, "w"),
    smooth("wild ~ X + U + g", "t", scat(), own),
    smooth("wild ~ X + U", "t", scat(), own, "w"),
    smooth("time ~ X + U + g", "inverse.gaussian", inverse.gaussian("log"), function(fit) fit$scale),
    smooth("rating ~ X + U + g", "ordinal", ocat(R = 4), own)
  )
), "families")
