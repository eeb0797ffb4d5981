"""Progress reporting. It is silent unless a display is installed, as the command line does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Display = Callable[[str], AbstractContextManager[Callable[[float], None]]]


def ignore_progress(label: str) -> AbstractContextManager[Callable[[float], None]]:
    return nullcontext(lambda fraction: None)


_display: ContextVar[Display] = ContextVar("display", default=ignore_progress)


@contextmanager
def use_progress_display(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def report_progress(label: str) -> AbstractContextManager[Callable[[float], None]]:
    """Return a context that yields a callback for the completed fraction."""
    return _display.get()(label)


def track_progress(items: Sequence[Item], label: str) -> Iterator[Item]:
    with report_progress(label) as update:
        for index, item in enumerate(items):
            update(index / len(items))
            yield item
