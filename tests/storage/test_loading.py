"""Files that are not as `save` wrote them."""

import contextlib
import io
import json
import os
import pickle
import re
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from saved_models import KINDS, simulated

import nonparam
from nonparam import NonparamError
from nonparam.storage import archive

DATA, NEW = simulated(), simulated(3, seed=1)
ROUNDS = int(os.environ.get("NONPARAM_FUZZ_ROUNDS", 30))
ODD_VALUES = [None, True, -1, 0, 1, 2, 10**12, 0.5, 1e300, "", "x", "g", [], {}, {"$number": "nan"}]


@cache
def contents(kind, data=False):
    file = io.BytesIO()
    KINDS[kind](DATA).save(file, **({"data": True} if data else {}))
    return file.getvalue()


def load(contents, **options):
    return nonparam.load(io.BytesIO(contents), **options)


def members(contents):
    with zipfile.ZipFile(io.BytesIO(contents)) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as file:
        for name, member in members.items():
            file.writestr(name, member)
    return buffer.getvalue()


def resealed(contents, change):
    """Change the document, and give it a checksum that matches."""
    parts = members(contents)
    document = json.loads(parts["model.json"])
    change(document)
    return archive.seal(
        {"model.json": json.dumps(document).encode(), "arrays.bin": parts["arrays.bin"]}
    )


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, fit = tmp_path / "model.nonparam", KINDS["gamma"](DATA)
    path.write_bytes(b"old")

    def fill_the_disk(self, contents):
        with self.open("wb") as file:
            file.write(contents[:10])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(NonparamError, match="No space"):
        fit.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_other_files_are_named(tmp_path):
    with pytest.raises(NonparamError, match=r"No such file|cannot find"):
        nonparam.load(tmp_path / "absent")
    with pytest.raises(NonparamError, match="pickle"):
        load(pickle.dumps([1]))
    with pytest.raises(NonparamError, match=r"no format\.json"):
        load(zipped({"a.csv": "x"}))
    with pytest.raises(NonparamError, match='"rb"'):
        nonparam.load(io.StringIO())
    with pytest.raises(NonparamError, match="not text"):
        KINDS["gamma"](DATA).save(io.StringIO())
    with pytest.raises(NonparamError, match="functions must be a dict"):
        load(contents("gamma"), functions=[abs])


def test_a_newer_format_asks_for_an_upgrade():
    header = json.dumps({"format": "nonparam", "version": 2})
    with pytest.raises(NonparamError, match=r"format version 2.*Upgrade"):
        load(zipped({"format.json": header, "anything": ""}))


def test_an_edit_breaks_the_checksum():
    parts = members(contents("gamma"))
    assert load(zipped(parts)).nobs == 120
    parts["model.json"] = parts["model.json"].replace(b'"link":"log"', b'"link":"identity"')
    with pytest.raises(NonparamError, match=r"model\.json has changed"):
        load(zipped(parts))


def test_unpacking_stops_at_the_limit():
    parts = members(contents("gamma")) | {"arrays.bin": bytes(3_000_000)}
    with pytest.raises(NonparamError, match="over the limit of 1,000,000"):
        load(zipped(parts), max_bytes=10**6)
    understated = zipped(parts).replace((3_000_000).to_bytes(4, "little"), bytes([8, 0, 0, 0]))
    with pytest.raises(NonparamError, match="bytes have changed"):
        load(understated, max_bytes=10**6)
    with pytest.raises(NonparamError, match="compressed in another way"):
        load(zipped(members(contents("gamma")), zipfile.ZIP_BZIP2))


def test_a_file_cannot_call_what_is_in_sight():
    calls = []

    def spy(values):
        calls.append(values)
        return values

    def calling(key):
        call = {key: "spy", "arguments": [{"column": "x"}], "names": [""]}
        return lambda document: document["schema"]["predictors"][0].update(expression=call)

    for key, message in (("call", "a formula function"), ("user_call", "holds no code")):
        with pytest.raises(NonparamError, match=message):
            load(resealed(contents("gamma"), calling(key)))
    in_text = load(resealed(contents("gamma"), lambda d: d.update(formula="size ~ spy(x) + z")))
    assert in_text.predict(NEW).equals(load(contents("gamma")).predict(NEW))
    assert not calls
    load(resealed(contents("gamma"), calling("user_call")), functions={"spy": spy}).predict(NEW)
    assert calls


def test_a_cut_or_a_changed_byte_never_changes_an_answer():
    whole, rng = contents("gamma"), np.random.default_rng(0)
    expected = load(whole).interval(NEW)
    for length in (0, 1, *rng.integers(len(whole), size=100), len(whole) - 1):
        with pytest.raises(NonparamError):
            load(whole[:length])
    # Zip's own records are at the two ends.
    for place in (*range(45), *rng.integers(len(whole), size=200), *range(-200, 0)):
        changed = bytearray(whole)
        changed[place] ^= 1 << rng.integers(8)
        with contextlib.suppress(NonparamError):  # or else it hit something idle, such as a date
            assert load(changed).interval(NEW).equals(expected)


def _places(value):
    """List each container and key, but few of those in tables, which are many and alike."""
    keys = value if isinstance(value, dict) else range(min(len(value), 3))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list) and key != "summaries":
            yield from _places(value[key])


def mutate(document, rng):
    places = list(_places(document))
    if "summaries" in document and rng.random() < 0.1:
        places = list(_places(document["summaries"]))
    (owner, key), (other, other_key) = (places[i] for i in rng.integers(len(places), size=2))
    match rng.integers(4):
        case 0:
            del owner[key]
        case 1:
            owner[key] = json.loads(json.dumps(other[other_key]))
        case 2 if type(owner[key]) is int:
            owner[key] += int(rng.choice([-8, -1, 1, 8]))
        case _:
            owner[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]


def with_an_odd_number(contents, rng):
    parts = members(contents)
    numbers = np.frombuffer(parts["arrays.bin"]).copy()
    # Choose the array first, as a mistake in a short one is the likelier to matter.
    offsets = [int(found) // 8 for found in re.findall(rb'"offset":(\d+)', parts["model.json"])]
    place = min(rng.choice(offsets) + rng.integers(3), len(numbers) - 1)
    numbers[place] = rng.choice([np.nan, np.inf, 0, -1, 1e-300, 1e9, -1e300, 5e-324])
    return archive.seal({"model.json": parts["model.json"], "arrays.bin": numbers.tobytes()})


def use(model):
    repr(model)
    for name in ("predict", "interval", "pdf", "predict_proba"):
        if hasattr(model, name):
            getattr(model, name)(NEW)
    if isinstance(model, nonparam.Fit):
        str(model.summary())


FUZZED = ["spline", "bases", "more_bases", "thin_plate", "ordinal", "cox", "scale", "random"]


@pytest.mark.parametrize("kind", [*FUZZED, "kernel", "backfit", "conditional", "naive_classifier"])
def test_a_document_with_a_right_checksum_is_still_checked(kind):
    """It must load to a model that works, or give our own error: never a crash."""
    rng, refused = np.random.default_rng(list(kind.encode())), 0
    for _ in range(ROUNDS):
        whole = contents(kind, kind == "cox")
        if rng.random() < 0.25:
            changed = with_an_odd_number(whole, rng)
        else:
            changed = resealed(whole, lambda document: mutate(document, rng))
        try:
            with warnings.catch_warnings(action="ignore"):
                use(load(changed))
        except NonparamError:
            refused += 1
    assert refused > ROUNDS / 3
