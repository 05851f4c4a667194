"""Kernel-weighted sums over many rows, exact to rounding in about linear time."""
