"""Work done in a child process, for a library that crashes on damaged input."""

import faulthandler
import os
import pickle
import signal
import warnings
from collections.abc import Iterator
from typing import NoReturn, TypeVar

Item = TypeVar("Item")


class Crash(Exception):
    """The child died before it had finished."""


def isolated(items: Iterator[Item]) -> Iterator[Item]:
    """Run a generator that has not started, and must not use Polars, in a child process.

    What it raises is raised here. It keeps one item ahead, so a second core shares the work.
    """
    read_end, write_end = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()  # Python warns that other threads' locks stay held; the child needs none
    if not child:
        os.close(read_end)
        _send(items, write_end)
    os.close(write_end)
    try:
        with os.fdopen(read_end, "rb") as pipe:
            while not isinstance(item := pickle.load(pipe), Exception):
                yield item
    except (EOFError, pickle.UnpicklingError):
        raise Crash from None
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if not isinstance(item, StopIteration):
        raise item


def _send(items: Iterator[object], write_end: int) -> NoReturn:
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the C library's last words would mislead
        pipe = os.fdopen(write_end, "wb")
        item = None
        while not isinstance(item, Exception):
            try:
                item = next(items)
            except Exception as error:
                item = error
            pickle.dump(item, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()
    finally:
        os._exit(0)
