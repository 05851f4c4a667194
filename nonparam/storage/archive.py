"""The container: a zip of a header, a JSON document and the bytes of its arrays."""

import io
import json
import math
import os
import zipfile
import zlib
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

import numpy as np

import nonparam
from nonparam.errors import NonparamError
from nonparam.storage.record import Damaged, Document, Record

VERSION = 1
MAX_BYTES = 2**30
HEADER, MODEL, ARRAYS = "format.json", "model.json", "arrays.bin"
_HEADER_BYTES = 2**16
_TEXT_COST = 16  # JSON takes up to about this many times its length once it is parsed
_TYPES = {"float64": "<f8", "int64": "<i8", "uint8": "u1"}
_TYPE_OF_KIND = {"f": "float64", "i": "int64", "u": "int64", "b": "uint8"}
_NOT_FINITE = ("nan", "inf", "-inf")
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError

Origin = str | os.PathLike[str] | IO[bytes]


def pack(document: Document) -> bytes:
    """Give the file's bytes, which depend on nothing but the document."""
    places: dict[bytes, int] = {}
    arrays = bytearray()

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, np.ndarray):
            name = _TYPE_OF_KIND[value.dtype.kind]
            contents = value.astype(_TYPES[name], copy=False).tobytes()
            if contents not in places:
                places[contents] = len(arrays)
                arrays.extend(contents + bytes(-len(contents) % 8))
            return {"$array": name, "shape": list(value.shape), "offset": places[contents]}
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not math.isfinite(value):
            return {"$number": str(value)}
        return value

    text = json.dumps(plain(document), separators=(",", ":"), allow_nan=False)
    return seal({MODEL: text.encode(), ARRAYS: bytes(arrays)})


def seal(members: dict[str, bytes]) -> bytes:
    """Zip the members under a header that has their checksums."""
    header = {
        "format": "nonparam",
        "version": VERSION,
        "written_by": nonparam.__version__,
        "sha256": {name: sha256(contents).hexdigest() for name, contents in members.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, contents in {HEADER: json.dumps(header, indent=1).encode(), **members}.items():
            # Floats hardly compress, so more effort would only cost time.
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def unpack(origin: Origin, max_bytes: float = MAX_BYTES) -> Record:
    """Check a file, and give its document with the arrays in place."""
    members = _members(_contents(origin, max_bytes), max_bytes)
    arrays = bytearray(members[ARRAYS])

    def resolve(fields: Document) -> Any:
        if "$number" in fields:
            return float(Record(fields, "a number").choice("$number", _NOT_FINITE))
        return _array(Record(fields, "an array"), arrays) if "$array" in fields else fields

    return Record(_parse(members[MODEL], resolve), "model")


def _contents(origin: Origin, max_bytes: float) -> bytes:
    if isinstance(origin, str | os.PathLike):
        try:
            with Path(origin).expanduser().open("rb") as file:
                return _contents(file, max_bytes)
        except OSError as error:
            raise NonparamError(f"Cannot read {str(origin)!r}: {error.strerror}.") from error
    if not hasattr(origin, "read") or hasattr(origin, "encoding"):
        raise NonparamError(
            f'path must be a file\'s name, or a file that is open as "rb", not {origin!r:.60}.'
        )
    blocks: list[bytes] = []
    size = 0
    while block := origin.read(2**24):
        if not blocks and not block.startswith(b"PK"):
            is_pickle = block.startswith(b"\x80")
            raise NonparamError(
                "This is not a file that save() wrote."
                + " It looks like a pickle, which load() never opens." * is_pickle
            )
        blocks.append(block)
        _check_size(size := size + len(block), max_bytes)
    return b"".join(blocks)


def _members(contents: bytes, max_bytes: float) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            if HEADER not in archive.namelist():
                raise Damaged(f"it has no {HEADER}")
            header = Record(_parse(_member(archive, HEADER, _HEADER_BYTES)), HEADER)
            _check_version(header)
            if sorted(archive.namelist()) != sorted((HEADER, MODEL, ARRAYS)):
                raise Damaged(f"it should hold {HEADER}, {MODEL} and {ARRAYS}, and no more")
            sizes = {name: archive.getinfo(name).file_size for name in (MODEL, ARRAYS)}
            _check_size(_TEXT_COST * sizes[MODEL] + sizes[ARRAYS], max_bytes)
            members = {name: _member(archive, name, size) for name, size in sizes.items()}
    except NonparamError:
        raise
    except (*_ZIP_ERRORS, ValueError, OverflowError) as error:
        raise Damaged("it is cut short, or its bytes have changed") from error
    for name, member in members.items():
        if sha256(member).hexdigest() != header.record("sha256").text(name):
            raise Damaged(f"{name} has changed since it was saved")
    return members


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    """Unpack no more than was declared, by the two methods that let us stop there."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damaged(f"{name} is compressed in another way than save() does")
    with archive.open(name) as member:
        return member.read(most + 1)


def _check_version(header: Record) -> None:
    header.choice("format", ["nonparam"])
    if (version := header.whole("version", 1)) > VERSION:
        raise NonparamError(
            f"This file has format version {version}, and nonparam {nonparam.__version__} reads "
            f"up to version {VERSION}. Upgrade nonparam."
        )


def _check_size(size: int, max_bytes: float) -> None:
    if size > max_bytes:
        raise NonparamError(
            f"This file would unpack to at least {size:,} bytes, over the limit of "
            f"{max_bytes:,.0f}. If you trust it, raise max_bytes."
        )


def _parse(text: bytes, resolve: Any = None) -> Any:
    try:
        return json.loads(text, object_hook=resolve)
    except (ValueError, RecursionError) as error:
        raise Damaged("its JSON cannot be read") from error


def _array(record: Record, arrays: bytearray) -> np.ndarray:
    name, shape = record.choice("$array", _TYPES), record.items("shape", int)
    dtype, offset = np.dtype(_TYPES[name]), record.whole("offset")
    if len(shape) > 3 or not all(0 <= length <= len(arrays) for length in shape) or offset % 8:
        raise Damaged("an array has an impossible shape or place")
    if offset + math.prod(shape) * dtype.itemsize > len(arrays):
        raise Damaged(f"an array runs past the end of {ARRAYS}")
    values = np.frombuffer(arrays, dtype, math.prod(shape), offset).reshape(shape)
    return values.astype(bool if name == "uint8" else name, copy=False)
