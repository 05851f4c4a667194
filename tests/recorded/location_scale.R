# Joint fits of a mean and a scale, for the simulated frame of additive.R with uneven noise:
# nlme's gls and gamlss without smooths, and mgcv's gaulss and gammals on our knots.
source("common.R")
suppressMessages({ library(mgcv); library(gamlss) })
d <- as.data.frame(jsonlite::read_json("additive.json", simplifyVector = TRUE)$data)
set.seed(2)
n <- nrow(d)
sigma <- exp(0.7 * sin(2 * d$x) + 0.2 * d$u - 1)
mu <- sin(3 * d$x) + 0.3 * d$u^2
noisy <- data.frame(normal = mu + sigma * rnorm(n), heavy = mu + sigma * rt(n, 4),
                    skewed = exp(mu) * rgamma(n, sigma^-2, sigma^-2))
noisy <- signif(noisy, 4)
d <- cbind(d, noisy)
rows <- thin(n, 15)
inner <- list(x = seq(0.3, 2.7, 0.3), u = seq(-1.5, 1.5, 0.5))
knots <- lapply(c(x = "x", u = "u"), function(v) c(min(d[[v]]), inner[[v]], max(d[[v]])))
spell <- function(text) {
  as.formula(sub("U", "s(u, bs = 'cr', k = 9)", sub("X", "s(x, bs = 'cr', k = 11)", text)))
}

# In a formula here, X and U stand for the two smooths.
smooth <- function(formula, scale, family) {
  plain <- list("identity", "identity")
  chosen <- if (family == "gamma") gammals(plain) else gaulss(b = 0)
  fit <- gam(list(spell(formula), spell(scale)), chosen, d, knots = knots,
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
  eta <- unname(predict(fit)[rows, ])
  list(formula = formula, scale = scale, family = family, link = eta[, 1],
       log_scale = eta[, 2] / (1 + (family == "gamma")))
}

linear <- function(formula, family, theirs) {
  fit <- gamlss(as.formula(formula), ~ x + u, family = theirs, data = d,
                control = gamlss.control(c.crit = 1e-11, n.cyc = 500, trace = FALSE),
                i.control = glim.control(cc = 1e-11))
  list(formula = formula, family = family, mean = unname(coef(fit)), aic = AIC(fit),
       scale = unname(coef(fit, "sigma")), df = if (family == "t") unname(exp(coef(fit, "nu"))))
}

gls_fit <- function(weights) {
  gls(normal ~ x + u, d, weights = weights, method = "ML", control = glsControl(msTol = 1e-14))
}
by_level <- gls_fit(varComb(varIdent(form = ~ 1 | g), varFixed(~ I(1 / w))))
d$id <- factor(pmin(ceiling(d$x * 5), 15))
mixed <- lme(normal ~ u, d, ~ 1 | id, weights = varExp(form = ~ x),
             control = lmeControl(msTol = 1e-14, tolerance = 1e-12, niterEM = 200))
save_json(list(
  lme = list(coef = unname(fixef(mixed)), se = unname(sqrt(diag(vcov(mixed)))),
             sd = sqrt(getVarCov(mixed)[1]),
             scale = unname(c(log(mixed$sigma), coef(mixed$modelStruct$varStruct)))),
  data = as.list(noisy), rows = rows - 1,
  smooth = list(smooth("normal ~ X", "~ X", "gaussian"),
                smooth("normal ~ X + U + g", "~ X + u", "gaussian"),
                smooth("normal ~ poly(x, 5)", "~ X + U", "gaussian"),
                smooth("skewed ~ X + U", "~ X + u", "gamma")),
  linear = list(linear("normal ~ x + g", "gaussian", NO()),
                linear("skewed ~ x + g", "gamma", GA()),
                linear("heavy ~ poly(x, 5) + I(u^2)", "t", TF())),
  gls = list(coef = unname(coef(by_level)), se = unname(sqrt(diag(vcov(by_level)))),
             ratio = 2 * c(by_level$logLik - gls_fit(varFixed(~ I(1 / w)))$logLik))
), "location_scale")
