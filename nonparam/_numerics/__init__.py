"""Compiled loops and the threads that run them: the only place that imports numba."""
