"""Writing a file so that readers see the old content or all of the new, never a part."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from momdp_dsl.base.errors import MomdpError
from momdp_dsl.base.spreadsheets import LOTTERY_HEADINGS, REQUIRED, SEPARATORS, roles_of

ZIP_MARK = b"PK\x03\x04"
# Headings that the importer may not take yet, but that show a table of transitions in the making.
_DRAFT_HEADINGS = re.compile(r"(?i)(?=.*\baction\b)(?=.*\b(prob\b|probability|next[ _]?state))")


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, is_model: bool = False) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` if the block ends without an exception.

    Missing folders are made. A link is followed, and a file that is replaced keeps its permissions.
    Only a model may replace a spec or a table of transitions.
    """
    try:
        if not is_model:
            _spare_models(path)
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".momdp-{secrets.token_hex(8)}.part")
        try:
            with open(draft, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as problem:
        raise _cannot_write(path, problem.strerror or problem) from None


def check_writable(path: str | os.PathLike[str], *others: str | os.PathLike[str] | None) -> None:
    """Refuse before long work what `atomic_write` would refuse after it, and any of the job's `others` files."""
    target = Path(os.path.realpath(path))
    if any(other is not None and target == Path(os.path.realpath(other)) for other in others):
        raise _cannot_write(path, "this command already uses that file", "give another name")
    try:
        _spare_models(path)
        if target.is_dir() or os.fspath(path).endswith(os.sep):
            raise _cannot_write(path, "it is a folder", "give a file's name")
        if not os.path.exists(path) or os.path.isfile(path):
            tempfile.TemporaryFile(dir=next(folder for folder in target.parents if folder.exists())).close()
    except OSError as problem:
        raise _cannot_write(path, problem.strerror or problem) from None


def _spare_models(path: str | os.PathLike[str]) -> None:
    """A slip in `--out` must not cost the user what they wrote by hand."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".momdp", ".csv") or not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        head = file.read(2**16)
    if head and not head.startswith(ZIP_MARK) and (suffix == ".momdp" or _has_transitions(head)):
        raise _cannot_write(path, "it holds a model, which would be lost", "give another name, or delete it first")


def _has_transitions(head: bytes) -> bool:
    text = head.replace(b"\0", b"").decode("utf-8-sig", "ignore")  # the headings are ASCII, in UTF-16 too
    return not text.startswith(",".join(LOTTERY_HEADINGS)) and any(
        _DRAFT_HEADINGS.match(line) or set(REQUIRED) <= set(roles_of(re.split(f"[{SEPARATORS}]", line), loosely=True))
        for line in text.splitlines()
    )


def _cannot_write(path: str | os.PathLike[str], reason: object, *fixes: str) -> MomdpError:
    return MomdpError(f"cannot write {os.fspath(path)}: {reason}", *fixes)
