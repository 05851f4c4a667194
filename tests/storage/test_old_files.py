"""Every file that a release has written must load, and answer as it did then.

Never change a file in `tests/saved`, nor its answers. If this fails, mend the code.
"""

import json
from pathlib import Path

import pytest
from saved_models import RECORDED, assert_same, new_rows, recorded_answers

import nonparam

FILES = sorted((Path(__file__).parents[1] / "saved").glob("version*/*.nonparam"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_file_gives_its_recorded_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    found = recorded_answers(nonparam.load(path), new_rows(path.parent), path.stem)
    assert len(expected) >= 4
    assert_same(found, expected, 1e-9)


def test_every_kind_has_a_file():
    assert {path.stem for path in FILES} >= RECORDED.keys()
