import os
import sys

import matplotlib as mpl
import pytest
from hypothesis import HealthCheck, settings

mpl.use("Agg")
# Most tests are small enough to be interpreted. numerics/test_compiler.py compares the two ways.
os.environ.setdefault("NONPARAM_COMPILE", "always")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(autouse=True)
def as_on_a_new_install(monkeypatch):
    """With NONPARAM_COMPILE=auto, each test begins by interpreting its loops."""
    if os.environ["NONPARAM_COMPILE"] == "auto":
        from nonparam._numerics import compiler

        monkeypatch.setattr(compiler.Loop, "_is_cached", lambda self: False)
        monkeypatch.setattr(compiler, "EXECUTIONS", compiler.EXECUTIONS // 4)  # to save time
        for name, module in list(sys.modules.items()):
            for loop in vars(module).values() if name.startswith("nonparam._numerics.") else ():
                if isinstance(loop, compiler.Loop):
                    loop.is_compiled, loop._executed = False, 0


@pytest.fixture
def compiled(monkeypatch):
    """For tests of equality to the last bit, which holds among runs of the same kind."""
    monkeypatch.setenv("NONPARAM_COMPILE", "always")
