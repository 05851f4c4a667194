import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "nonparam"
# A module imports from its own layer and from those after it.
LAYERS = [
    "__init__ estimators r datasets",
    "api",
    "results storage",
    "plotting tables",
    "quantiles",
    "inference",
    "dependent",
    "backfit",
    "penalised local densities",
    "formula",
    "terms",
    "bases families kernel_sums",
    "core",
    "data",
    "_numerics",
    "errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_down(module):
    layer = module.partition(".")[0]
    for name in imports(module):
        library, *parts = name.split(".")
        assert library != "numba" or layer == "_numerics"
        if library == "nonparam" and parts:
            assert DEPTH[parts[0]] >= DEPTH[layer], name


def test_the_main_job_loads_no_slow_library():
    script = """
import sys, nonparam
for term in ("s(length, df=5)", "ksmooth(length, h=0.5)"):
    str(nonparam.fit(f"luminous ~ {term}", nonparam.datasets.fish()).summary())
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {"matplotlib", "statsmodels", "sklearn", "dask", "scipy.stats", "scipy.signal"}
    assert not slow & set(loaded)
