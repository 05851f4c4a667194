"""Random effects, and fixed factors of many levels, in time and memory linear in the levels.

The model is η = Xθ + Zb, with b ~ N(0, φΣ). `layout` orders the columns of Z, so that the
largest grouping's part of ZᵀWZ is block diagonal. `sums` makes the cross-products in that shape,
and `elimination` integrates b out of them. What is left is a working model in θ alone, with
V⁻¹ = (W⁻¹ + ZΣZᵀ)⁻¹ in place of W, which `nonparam.penalised` tunes and solves as any other.
`variances` finds Σ by REML, and `marginal` joins these to Newton's steps. The result is a
`solution`, with its `covariance`, `estimate` and `coefficients`.
"""
