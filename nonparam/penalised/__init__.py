"""Linear, generalised linear and additive models, fitted from sums over rows.

`model` describes the terms and `matrix` evaluates them, a `chunk` at a time. `coordinates` turns
their columns into independent ones with diagonal penalties. There `working` solves one penalised
least-squares problem, and `smoothness` tunes it by `criteria`. `scoring` iterates for a family,
`growth` enlarges bases, and `solution` runs them and holds the result.
"""
