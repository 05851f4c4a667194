"""Local likelihood: a generalised linear model in a window around each target (Loader 1999).

At a target t the coefficients θ maximise Σ wᵢ Kᵢ ℓ(yᵢ, θᵀbᵢ), where bᵢ holds the monomials of xᵢ,
each also times any variable whose coefficient varies (Hastie and Tibshirani 1993). The weight Kᵢ
is the kernel's, times λ for each factor whose level is not the target's (Racine and Li 2004).
The estimate is aᵀθ for the monomials a of the target. With each row's information Iᵢ,

    J = Σ Kᵢ Iᵢ bᵢbᵢᵀ        influence = aᵀJ⁻¹a        variance = aᵀJ⁻¹ (Σ Kᵢ² φᵢ Iᵢ bᵢbᵢᵀ) J⁻¹a.

A Gaussian response with no factor and no `by` needs none of this, and has quicker sums.
"""
