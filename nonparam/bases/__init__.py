"""Basis functions and their penalties."""
