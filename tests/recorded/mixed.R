# lmer, and mgcv's random effects on given knots, on a simulated frame.
source("common.R")
suppressMessages({library(lme4); library(mgcv)})
set.seed(14)
n <- 220
d <- data.frame(x = round(runif(n, 0, 3), 3), u = round(rnorm(n), 3),
                g = sample(24, n, TRUE, prob = 1:24 + 4), h = sample(letters[1:7], n, TRUE),
                k = sample(c("p", "q", "r"), n, TRUE), w = sample(1:3, n, TRUE))
of_g <- rnorm(24, sd = 0.7)
of_h <- rnorm(7, sd = 0.5)[factor(d$h)]
eta <- with(d, sin(2 * x) + of_g[g] + (0.3 * of_g + rnorm(24, sd = 0.4))[g] * u + of_h)
d$y <- round(eta + rnorm(72, sd = 0.4)[3 * d$g - 3 + as.integer(factor(d$k))] + rnorm(n, sd = 0.5), 3)
d$noise <- round(residuals(lm(rnorm(n) ~ d$h)), 3)
d$count <- rnbinom(n, size = 4, mu = exp(1 + eta))
d$event <- rbinom(n, 1, plogis(eta))
d$size <- round(rgamma(n, 5, 5 / exp(eta / 2)), 3)
d$rating <- findInterval(1.5 * eta + rlogis(n), c(-1, 0.2, 2)) + 1
e <- transform(d, g = factor(g), h = factor(h))
rows <- thin(n, 12)

linear <- function(formula, weights = NULL) {
  e$prior <- if (is.null(weights)) 1 else e[[weights]]
  control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
  fit <- suppressMessages(lmer(as.formula(formula), e, weights = prior, control = control))
  parts <- as.data.frame(VarCorr(fit))
  list(formula = formula, weights = weights, names = I(names(fixef(fit))),
       table = unname(coef(summary(fit))[, 1:2, drop = FALSE]), criterion = REMLcrit(fit),
       sd = sort(parts$sdcor[is.na(parts$var2)]), corr = I(parts$sdcor[!is.na(parts$var2)]),
       fitted = unname(fitted(fit)[rows]), leverage = unname(hatvalues(fit)[rows]),
       population = unname(predict(fit, re.form = NA)[rows]),
       effects = lapply(ranef(fit), function(b) list(levels = rownames(b), values = unname(as.matrix(b)))))
}

# In a formula here, X stands for the smooth.
inner <- seq(0.4, 2.6, length.out = 6)
smooth <- function(formula, family, chosen, link = NULL) {
  fit <- gam(as.formula(sub("X", "s(x, bs = 'cr', k = 8)", formula)), chosen, e,
             knots = list(x = c(min(d$x), inner, max(d$x))), method = "REML",
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-8)))
  at <- predict(fit, se.fit = TRUE)
  is_random <- grepl("[gh]", names(fit$sp))
  lambda <- fit$sp / sapply(fit$smooth, function(term) term$S.scale)
  list(formula = formula, family = family, link = link, edf = sum(fit$edf),
       sd = I(unname(sqrt(fit$reml.scale / lambda[is_random]))), scale = fit$sig2,
       link_values = unname(c(at$fit)[rows]), se = unname(c(at$se.fit)[rows]))
}

save_json(list(
  data = as.list(d), rows = rows - 1, knots = inner,
  linear = list(
    linear("y ~ x + (1 | g)"),
    linear("y ~ x + u + (u | g)"),
    linear("y ~ x + k + (u || g)", "w"),
    linear("y ~ x + (1 | g/k)"),
    linear("y ~ x + (1 | g) + (1 | h)"),
    linear("y ~ u + (u | g) + (1 | g:k) + (x | h)", "w"),
    linear("y ~ x + (0 + k | g)"),
    linear("noise ~ x + (1 | h)")
  ),
  smooth = list(
    smooth('y ~ X + u + s(g, bs = "re")', "gaussian", gaussian()),
    smooth('y ~ X + s(g, bs = "re") + s(u, g, bs = "re") + s(h, bs = "re")', "gaussian", gaussian()),
    smooth('count ~ X + s(g, bs = "re") + s(h, bs = "re")', "poisson", poisson()),
    smooth('event ~ X + s(g, bs = "re")', "binomial", binomial()),
    smooth('event ~ x + s(g, bs = "re")', "binomial", binomial("probit"), "probit"),
    smooth('size ~ X + s(g, bs = "re") + s(u, g, bs = "re")', "gamma", Gamma("log"), "log"),
    smooth('count ~ X + s(g, bs = "re") + s(h, bs = "re")', "nb", nb()),
    smooth('rating ~ X + s(g, bs = "re")', "ordinal", ocat(R = 4))
  )
), "mixed")
