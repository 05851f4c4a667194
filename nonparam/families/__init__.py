"""Likelihoods, a file for each kind, and their links."""
