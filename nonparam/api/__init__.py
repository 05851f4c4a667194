"""The entry points: each checks its arguments, builds a model frame and wraps a result."""
