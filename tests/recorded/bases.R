source("common.R")
library(splines)
options(warn = -1)

terms <- c("bs(x, df = 6)", "bs(x, knots = c(20, 40), degree = 2)", "bs(x, 4, degree = 1)",
           "bs(x, df = 5, Boundary.knots = c(10, 50))", "ns(x, 1)", "ns(x, 2)", "ns(x, 3)",
           "ns(x, df = 7)", "ns(x, knots = c(15, 30), Boundary.knots = c(5, 55))", "poly(x, 4)",
           "poly(x, 3, raw = TRUE)", "cut(x, 4)", "cut(x, c(10, 25, 40, 1000))",
           "cut(x, c(2, 30, 60), include.lowest = TRUE)", "cut(x, c(-Inf, 30, Inf), right = FALSE)",
           "ns(pmax(x, 25), 4)", "I(x^2) + I(x > 30 & x < 50) + factor(x %/% 20) + scale(x)")
d <- as.data.frame(load_samples()$ties)
new <- data.frame(x = c(2, 11.5, 30, 60))
save_json(lapply(setNames(terms, terms), function(term) {
  fit <- lm(as.formula(paste("y ~", term)), d)
  list(names = names(coef(fit)), coef = unname(coef(fit)), nobs = nobs(fit), aic = AIC(fit),
       predict = unname(predict(fit, new)))
}), "bases")
