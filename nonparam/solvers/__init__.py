"""Solvers: each turns rows and a bound term into a solution."""
