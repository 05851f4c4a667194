"""Kernel smoothers beside other terms, fitted by backfitting (Buja, Hastie and Tibshirani 1989).

With N the centred kernel terms' own backfit and X the centred basis columns, the equations have
the solution θ = (XᵀW(I − N)X + S)⁻¹ XᵀW(I − N)y. The fit is exact. Leverages and variances take N
as symmetric, and kernel terms as overlapping only in their quadratic trends, which spares an n × n
matrix.
"""
