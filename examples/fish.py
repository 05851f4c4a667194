"""A port of the classic R script on fish.txt: a joint density, and kernel fits at four widths.

Usage: python examples/fish.py [path/to/fish.txt]

Without a path it runs on simulated fish. The pictures go to build/fish.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import nonparam
from nonparam import r

if len(sys.argv) > 1:
    fish = r.read_table(sys.argv[1], header=True)
else:
    print("No file given: using simulated fish.\n")
    fish = nonparam.datasets.fish()
folder = Path("build", "fish")
folder.mkdir(parents=True, exist_ok=True)

# R's bkde2D insists on a bandwidth, which the script never gave. Ours takes dpik of each column.
joint = r.bkde2D(fish[["length", "luminous"]])
joint.plot(kind="contour").figure.savefig(folder / "contour.png")
joint.plot(kind="persp").figure.savefig(folder / "persp.png")

# The script's n.points is the length of a two-column matrix. Empty windows leave gaps, as in R.
figure, panels = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
for ax, bandwidth in zip(panels.flat, (0.1, 0.5, 1.5, 3.0), strict=True):
    curve = r.ksmooth(
        fish.length, fish.luminous, kernel="normal", bandwidth=bandwidth, n_points=2 * len(fish)
    )
    curve.plot(ax=ax, color="blue", title=f"bandwidth={bandwidth}")
figure.savefig(folder / "bandwidths.png")

print(nonparam.fit("luminous ~ s(length, df=5)", fish).summary(), end="\n\n\n")
print(nonparam.fit("luminous ~ ksmooth(length, h=0.5)", fish).summary(), end="\n\n")
print(f"The pictures are in {folder.resolve()}: contour.png, persp.png and bandwidths.png.")
