"""Local regression: the one engine behind ``ksmooth``, ``locpoly``, ``loess`` and ``knn``."""
