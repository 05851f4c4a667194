"""The cubic smoothing spline as a model's only term, by banded and state-space factorisations.

It minimises Σ wᵢ(yᵢ − f(xᵢ))² + λ∫f″² (Reinsch 1967; Green and Silverman 1994).
"""
