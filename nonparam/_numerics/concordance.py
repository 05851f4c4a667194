"""Count the pairs that a risk score puts in the right order, with a Fenwick (1994) tree."""

import numpy as np

from nonparam._numerics.arrays import FloatArray, IntArray
from nonparam._numerics.compiler import jit


@jit
def concordant_pairs(
    ranks: IntArray, changes: FloatArray, asks: FloatArray, tree: FloatArray
) -> tuple[float, float]:
    """Go through steps that each add `changes` to the weight at a rank, or ask about that rank.

    Gives Σ asks × (weight below + half the weight level with it), and Σ asks × (all the weight).
    Ranks start at 1, and `tree` is zeros, longer than the largest of them.
    """
    right = pairs = present = 0.0
    for step in range(len(ranks)):
        if asks[step] > 0:
            pairs += asks[step] * present
            for top in range(ranks[step] - 1, ranks[step] + 1):
                node = top
                while node > 0:
                    right += asks[step] * tree[np.uintp(node)] / 2
                    node -= node & -node
        else:
            present += changes[step]
            node = ranks[step]
            while node < len(tree):
                tree[np.uintp(node)] += changes[step]
                node += node & -node
    return right, pairs
