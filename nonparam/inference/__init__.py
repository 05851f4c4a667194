"""Noise estimates, bands and tests, for any solution."""
