"""What to write for the names that statsmodels gives the parts of a fit."""

_TABLE = 'summary().tables["coefficients"]'
OTHER_NAMES = {
    "fittedvalues": "fitted",
    "mu": "fitted",
    "resid": "residuals",
    "resid_response": "residuals",
    "bse": f'{_TABLE}["Std. Error"], or cov_params()',
    "tvalues": _TABLE,
    "pvalues": _TABLE,
    "rsquared": "r_squared",
    "rsquared_adj": 'summary().tables["statistics"]',
    "fvalue": 'summary().tables["statistics"]',
    "null_deviance": 'summary().tables["statistics"]',
    "df_resid": "df_residual",
    "df_model": "edf",
    "ssr": "rss",
    "scale": "sigma**2",
    "mse_resid": "sigma**2",
    "llf": "aic, or deviance",
    "get_prediction": "interval()",
    "get_influence": "leverage",
    "t_test": "contrast()",
    "summary2": "summary()",
    "coef": "params",
    "coef_": "params",
    "coefficients": "params",
}
