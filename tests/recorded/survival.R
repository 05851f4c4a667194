# survival's coxph, and mgcv's cox.ph on our knots, for a simulated cohort.
source("common.R")
suppressMessages({ library(survival); library(mgcv) })
set.seed(16)
n <- 160
d <- data.frame(x = round(runif(n, 0, 3), 3), u = round(runif(n, -2, 2), 3),
                g = sample(c("a", "b", "c"), n, TRUE), h = sample(c("p", "q"), n, TRUE),
                id = rep(1:40, 4), k = sample(1:3, n, TRUE), w = round(runif(n, 0.5, 2), 2))
life <- rexp(n, exp(sin(2 * d$x) + 0.3 * d$u^2 + 0.5 * (d$g == "b")) / 20)
end <- runif(n, 0, 40)
d$time <- round(pmin(life, end), 6)
d$status <- as.integer(life < end)
d$week <- ceiling(d$time)
d$entry <- floor(d$week * runif(n) * (runif(n) < 0.5))
new <- data.frame(x = c(0.5, 2), u = c(1, -1), g = c("a", "b"), h = c("p", "q"), w = 1)
times <- c(1, 4, 9.5)
rows <- thin(n, 12)

plain <- function(formula, weights = NULL) {
  d$prior <- if (is.null(weights)) rep(1, n) else as.numeric(d[[weights]])
  fit <- coxph(as.formula(formula), d, weights = prior, model = TRUE,
               control = coxph.control(eps = 1e-12, toler.chol = 1e-13))
  told <- summary(fit)
  curves <- lapply(1:2, function(i) summary(survfit(fit, new[i, ]), times = times))
  list(formula = formula, weights = weights, names = I(names(coef(fit))),
       coef = I(unname(coef(fit))), se = I(sqrt(diag(fit$var))), loglik = fit$loglik[2],
       aic = AIC(fit), concordance = unname(told$concordance[1]),
       tests = unname(c(told$logtest[1], fit$wald.test, fit$score)),
       residuals = unname(residuals(fit)[rows]),
       survival = lapply(curves, `[[`, "surv"), survival_se = lapply(curves, `[[`, "std.err"),
       zph = unname(cox.zph(fit)$table[, "chisq"]))
}

inner <- list(x = seq(0.3, 2.7, 0.3), u = seq(-1.5, 1.5, 0.5))
knots <- lapply(c(x = "x", u = "u"), function(v) c(min(d[[v]]), inner[[v]], max(d[[v]])))
# X and U stand for the two smooths. These times have no ties, which mgcv treats in Peto's way.
smooth <- function(terms) {
  text <- sub("U", "s(u, bs = 'cr', k = 9)", sub("X", "s(x, bs = 'cr', k = 11)", terms))
  fit <- gam(as.formula(paste("time ~", text)), cox.ph, d, weights = status, knots = knots,
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
  parts <- predict(fit, type = "terms", se.fit = TRUE)
  list(terms = terms, link = unname((predict(fit) - mean(predict(fit)))[rows]), edf = sum(fit$edf),
       se = unname(parts$se.fit[rows, "s(x)"]))
}

d$ward <- factor(pmin(ceiling(d$x * 4), 12))
frail <- gam(time ~ u + s(ward, bs = "re"), cox.ph, d, weights = status,
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
gain <- 2 * (gam(time ~ u, cox.ph, d, weights = status)$gcv.ubre - frail$gcv.ubre)
deviation <- unname(sqrt(frail$smooth[[1]]$S.scale / frail$sp))
clustered <- coxph(Surv(week, status) ~ x + g, d, cluster = id)
save_json(list(
  data = as.list(d), new = as.list(new), times = times, rows = rows - 1,
  plain = list(
    plain("Surv(time, status) ~ x + g"),
    plain("Surv(week, status) ~ x * g + u"),
    plain("Surv(week, status) ~ x + u + strata(h)"),
    plain("Surv(entry, week, status) ~ x + g"),
    plain("Surv(entry, week, status) ~ x + strata(g, h)"),
    plain("Surv(week, status) ~ x + offset(log(w))"),
    plain("Surv(week, status) ~ x + g", "k"),
    plain("Surv(week, status) ~ x + g", "w")
  ),
  smooth = list(smooth("X"), smooth("X + U + g")),
  frailty = list(coef = unname(coef(frail)), se = sqrt(frail$Vp[1, 1]), sd = deviation,
                 ratio = unname(gain)),
  clustered_se = sqrt(diag(clustered$var)),
  dropped = drop1(coxph(Surv(week, status) ~ x + g, d), test = "Chisq")$LRT[-1],
  null_survival = summary(survfit(coxph(Surv(week, status) ~ 1, d)), times = times)$surv
), "survival")
