"""Kernel smoothers beside other terms, fitted by backfitting.

With N the centred kernel terms' own backfit and X the centred basis columns, the equations have
the solution θ = (XᵀW(I − N)X + S)⁻¹ XᵀW(I − N)y. The fit is exact. Leverages and variances take N
as symmetric, and several kernel terms as independent of each other, which spares an n × n matrix.
"""
