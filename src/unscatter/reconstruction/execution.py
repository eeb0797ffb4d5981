"""How the work of a reconstruction is divided, deferred and given threads."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

Value = TypeVar("Value")


@dataclass(frozen=True)
class ExecutionConfig:
    """Read when a reconstruction is planned; the tasks of a plan do not depend on it."""

    tile_size: int | None = None  # in pixels, without the halo; None for the network's default
    subsample_size: int = 50_000  # the number of samples to which the transforms are fitted
    block_size: int = 1024  # of Dask blocks and fill mosaics; a multiple of 8


_config: ContextVar[ExecutionConfig | None] = ContextVar("execution_config", default=None)


def get_execution_config() -> ExecutionConfig:
    return _config.get() or ExecutionConfig()


@contextmanager
def use_execution_config(config: ExecutionConfig) -> Iterator[None]:
    token = _config.set(config)
    try:
        yield
    finally:
        _config.reset(token)


class _BlasLimit:
    """A process-wide limit, which the first thread to enter sets and the last to leave restores."""

    def __init__(self) -> None:
        self._lock, self._depth, self._limits = Lock(), 0, ExitStack()

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._depth:
                self._limits.enter_context(self._controller.limit(limits=1, user_api="blas"))
            self._depth += 1
        try:
            yield
        finally:
            with self._lock:
                self._depth -= 1
                if not self._depth:
                    self._limits.close()


# Idle BLAS threads spin after each call, and would take cores from the network.
limit_blas_threads = _BlasLimit()


class LazyAttribute(Generic[Value]):
    """Like `cached_property`, whose lock in Python 3.11 would serialize all instances."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type) -> Value:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
