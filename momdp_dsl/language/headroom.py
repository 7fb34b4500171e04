"""What Python needs in order to read or compile a large spec."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from momdp_dsl.base import limits

CALL_DEPTH_PER_NESTING = 8  # inlined rules and defs may nest this much deeper than text
_FRAMES_PER_LEVEL = 12
_MANY_OBJECTS = 200_000
_settings = RLock()  # they belong to the whole process


@contextmanager
def headroom() -> Iterator[None]:
    """Let Python recurse as deep as the limit on nesting allows, so that the limit is what users meet. And pause
    its garbage collector: a long table makes millions of objects and no garbage, and looking would double the time."""
    with _settings:
        usual, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(usual + limits.NESTING.value * CALL_DEPTH_PER_NESTING * _FRAMES_PER_LEVEL)
        gc.disable()
        try:
            yield
        finally:
            sys.setrecursionlimit(usual)
            if was_collecting:
                _resume_collecting()


def _resume_collecting() -> None:
    """Many new objects skip the young generations, each of which would look through them all."""
    if gc.get_count()[0] > _MANY_OBJECTS:
        keeps_frozen = gc.get_freeze_count() > 0
        gc.freeze()
        if not keeps_frozen:
            gc.unfreeze()  # into the oldest generation
    gc.enable()
