"""From a path, an open file or a string to the text of a table."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from nonparam.data import checks
from nonparam.errors import NonparamError

# How files start, by the standard module that unpacks them.
_COMPRESSED = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY&SY", "lzma": rb"\xfd7zXZ\0"}
# How other files start, and what to say of them once they have failed to be text.
_OTHER_FILES = {
    rb"\xff\xfe|\xfe\xff": 'UTF-16 text: give file_encoding="utf-16"',
    rb"[^\0]\0[^\0]\0": 'UTF-16 text: give file_encoding="utf-16-le"',
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(xl/|spreadsheet)": "a spreadsheet: use pandas.read_excel",
    rb"PK\x03\x04": "a zip archive: unpack it, or pass zipfile.ZipFile(path).open(name)",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "a Stata data set: use pandas.read_stata",
    rb"\$FL[23]": "an SPSS data set: use pandas.read_spss",
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*": "a SAS data set: use pandas.read_sas",
    rb"PAR1": "a Parquet file: use pandas.read_parquet",
    rb"(RDX\d\n)?X\n\0": "in R's own format: use pyreadr.read_r, or write.csv in R",
}


def read_text(file: Any, text: Any, encoding: str) -> str:
    """Give the text, with each line ended by a line feed."""
    checks.at_most_one(file=file, text=text)
    contents = (
        _unpacked(file) if isinstance(file, str | os.PathLike) or hasattr(file, "read") else text
    )
    if not isinstance(contents, str | bytes):
        raise NonparamError("Give file, a path or an open file, or text, a string.")
    try:
        text = contents.decode(encoding) if isinstance(contents, bytes) else contents
    except UnicodeError as error:
        assert isinstance(contents, bytes)
        line = contents.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise NonparamError(
            _other_file(contents)
            or f"Line {line} is not {encoding} text. Name the file's encoding, "
            'as in file_encoding="cp1252" or "gbk".'
        ) from error
    except (LookupError, TypeError) as error:
        raise NonparamError(f"file_encoding must name an encoding, not {encoding!r}.") from error
    if "\0" in text:
        raise NonparamError(_other_file(contents) or "The file is not text: it holds zero bytes.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return str(text.lstrip("\ufeff").removesuffix("\x1a") + "\n")


def _unpacked(file: Any) -> Any:
    try:
        contents = file.read() if hasattr(file, "read") else Path(file).expanduser().read_bytes()
        for module, start in _COMPRESSED.items():
            if isinstance(contents, bytes) and re.match(start, contents):
                return import_module(module).decompress(contents)
    except Exception as error:  # each way of unpacking has errors of its own
        reason = getattr(error, "strerror", None) or error
        raise NonparamError(f"Cannot read {str(file)[:200]!r}: {reason}.") from error
    return contents


def _other_file(contents: str | bytes) -> str | None:
    for start, what in _OTHER_FILES.items():
        if isinstance(contents, bytes) and re.match(start, contents, re.DOTALL):
            return f"The file is {what}."
    return None
