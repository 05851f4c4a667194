"""Writes an export to a path or to an open file."""

import os
import shutil
from pathlib import Path
from typing import IO, Any

from nonparam.errors import NonparamError

Destination = str | os.PathLike[str] | IO[Any]


def save(destination: Destination, contents: str | bytes) -> None:
    """Write text, as UTF-8 unless an open file has its own encoding, or else bytes."""
    encoded = contents.encode() if isinstance(contents, str) else contents
    try:
        if isinstance(destination, str | os.PathLike):
            _write(Path(destination).expanduser(), encoded)
        elif not hasattr(destination, "write"):
            raise NonparamError(f"path must be a file's name or an open file, not {destination!r}.")
        elif hasattr(destination, "encoding") and isinstance(contents, bytes):
            raise NonparamError('A Word file is not text. Use BytesIO, or open the file as "wb".')
        else:
            destination.write(contents if hasattr(destination, "encoding") else encoded)
    except UnicodeEncodeError as error:
        raise NonparamError(
            f'The file cannot hold {error.object[error.start]!r}. Open it with encoding="utf-8".'
        ) from error
    except OSError as error:
        raise NonparamError(
            f"Cannot write {str(destination)!r}: {error.strerror or error}. "
            "Name a file in a folder that exists, and close it in other programs."
        ) from error


def _write(path: Path, contents: bytes) -> None:
    """Replace a plain file by renaming a draft, so that a failure cannot leave half of it."""
    if path.exists() and not _is_replaceable(path):
        path.write_bytes(contents)
        return
    path = path.resolve()  # so that a symbolic link stays one
    # Not tempfile's: they are private, and on Windows a renamed file would stay so.
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(contents)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _is_replaceable(path: Path) -> bool:
    """Tell a plain file from a pipe, a device, one with other names or one that is protected."""
    is_open_to_us = os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)
    return path.is_file() and path.stat().st_nlink == 1 and is_open_to_us
