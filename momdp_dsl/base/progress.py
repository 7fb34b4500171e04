"""How long jobs tell whoever is watching how far they are."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report(message: str, done: float | None = None) -> None:
    """Say what is going on and, where it is known, which share of it is done."""
    watcher = _watcher.get()
    if watcher is not None:
        watcher(message, done)


@contextmanager
def stage(message: str) -> Iterator[None]:
    """Report `message`, and keep it in front of what the jobs inside report."""
    watcher = _watcher.get()
    if watcher is None:
        yield
        return
    watcher(message, None)
    with watched_by(lambda detail, _: watcher(f"{message}; {detail}", None)):
        yield


def only_as(message: str) -> AbstractContextManager[None]:
    """Report `message` in place of what the jobs inside report."""
    watcher = _watcher.get() or _ignore
    return watched_by(lambda *_: watcher(message, None))


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` at each report of the jobs inside. It can stop them by raising."""
    watcher = _watcher.get() or _ignore

    def checked(message: str, done: float | None) -> None:
        check()
        watcher(message, done)

    with watched_by(checked):
        yield


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def _ignore(message: str, done: float | None) -> None:
    pass
