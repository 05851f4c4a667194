import ast
import subprocess
import sys
from pathlib import Path

import pytest

from nonparam import r


def test_editors_see_what_a_program_gets():
    tree = ast.parse(Path(r.__file__).read_text(encoding="utf-8"))
    (for_editors,) = (node.body for node in tree.body if isinstance(node, ast.If))
    declared = {alias.name: node.module for node in for_editors for alias in node.names}
    assert declared == {name: getattr(r, name).__module__ for name in dir(r)}
    with pytest.raises(AttributeError, match="lowes"):
        _ = r.lowes


def test_a_function_loads_only_what_it_needs():
    script = "import sys; from nonparam import r; r.runmed; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"nonparam.r._loess", "nonparam.r._read", "scipy.optimize"} & set(loaded)
