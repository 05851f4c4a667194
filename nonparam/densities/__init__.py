"""Density estimators, their bandwidths and the Bayes rule built on them."""
