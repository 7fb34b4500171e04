"""The container of a result file: a ZIP of one JSON header and the NumPy arrays that it refers to."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from momdp_dsl.base import limits
from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.files import ZIP_MARK, atomic_write
from momdp_dsl.policies.stored import require

FORMAT, VERSION = "momdp-result", 2
HEADER = "result.json"
_SIZE = limits.Limit("MOMDP_MAX_RESULT_MB", 8_000, "MB of unpacked result")
# What zipfile, NumPy and a look-up in the header raise when the content is not what was written.
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, TokenError, MemoryError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def write(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        pack(file, content)


def pack(file: BinaryIO, content: dict[str, Any]) -> None:
    """`content` is JSON in which any value may also be an array."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def stored(value: np.ndarray | np.generic) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _narrowed(value), allow_pickle=False)
            return {"$array": name}

        header = json.dumps({"format": FORMAT, "version": VERSION} | content, default=stored, indent=1)
        archive.writestr(HEADER, header)


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind != "i":
        return array
    return array.astype(np.min_scalar_type(min(int(array.min(initial=0)), -1 - int(array.max(initial=0)))))


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """Yield what `write` was given, in 64-bit numbers. A block that trips over it has found the file damaged."""
    name = os.fspath(path)
    _check_signature(name)
    try:
        with zipfile.ZipFile(name) as archive:
            if sum(member.file_size for member in archive.filelist) > _SIZE.value * 10**6:
                raise _SIZE.error(name)
            text = archive.read(HEADER) if HEADER in archive.namelist() else b"{}"
            _check_version(name, json.loads(text))
            yield json.loads(text, object_hook=lambda item: _array(archive, item) if "$array" in item else item)
    except _SIGNS_OF_DAMAGE as problem:
        cause = f"{problem.args[0]} is missing" if isinstance(problem, KeyError) else str(problem).split("\n")[0]
        raise MomdpError(f"{name} is damaged: {cause or 'it ends early'}", "copy it again, or solve again") from None


def _not_a_result(name: str) -> MomdpError:
    hint = "; a .csv holds only the points" if name.lower().endswith(".csv") else ""
    return MomdpError(f"{name} is not a result file{hint}", "make one with `momdp solve SPEC --out NAME.result`")


def _check_signature(name: str) -> None:
    try:
        with open(name, "rb") as file:
            signature = file.read(len(ZIP_MARK))
    except (OSError, ValueError) as problem:
        reason = getattr(problem, "strerror", None) or problem
        raise MomdpError(f"cannot read {name}: {reason}", "give a file that `momdp solve --out` wrote") from None
    if signature != ZIP_MARK:
        raise _not_a_result(name)


def _check_version(name: str, header: dict[str, Any]) -> None:
    if header.get("format") != FORMAT:
        raise _not_a_result(name)
    version = header["version"]
    require(type(version) is int and version >= 1, "its version is not a version")
    if version > VERSION:
        raise MomdpError(
            f"{name} is in version {version} of the result format, and this momdp reads up to version {VERSION}",
            "upgrade to a newer momdp",
        )


def _array(archive: zipfile.ZipFile, reference: dict[str, Any]) -> np.ndarray:
    with archive.open(reference["$array"]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        require(not member.read(1), "an array is longer than it says")  # reaching the end also checks the checksum
    require(array.dtype.kind in "bif", "an array does not hold numbers")
    return np.require(array, {"b": np.bool_, "i": np.int64, "f": np.float64}[array.dtype.kind], ["C", "W"])
