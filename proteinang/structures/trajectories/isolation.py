"""An object kept in a child process, for a library that crashes on damaged input."""

import faulthandler
import os
import pickle
import signal
import socket
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from proteinang.errors import UserError

CRASHED = "is corrupt: a frame cannot be decoded"


class Isolated:
    """Holds `target`, which must not use Polars. One child serves all calls, since forking a
    large process takes longer than reading a small file."""

    def __init__(self, target: object) -> None:
        ours, theirs = socket.socketpair()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()  # Python warns that other threads' locks stay held; it needs none
        if not child:
            ours.close()
            _serve(target, theirs.makefile("rwb"))
        with ours, theirs:
            self._channel = ours.makefile("rwb")
        weakref.finalize(self, _end, child, self._channel)

    def call(self, method: Callable[..., Any], *arguments: object) -> Any:
        (result,) = self.map(method, [arguments])
        return result

    def map(self, method: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
        """Results, or what was raised. The child works one ahead, so a second core helps."""
        waiting = False
        for arguments in calls:
            ready = [self._answer()] if waiting else []
            with suppress(ConnectionError):  # a dead child is reported when its answer is due
                _send((method, arguments), self._channel)
            waiting = True
            yield from ready
        if waiting:
            yield self._answer()

    def _answer(self) -> Any:
        try:
            answer = pickle.load(self._channel)
        except (EOFError, pickle.UnpicklingError, ConnectionError):
            raise UserError(CRASHED) from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _send(item: object, channel: Any) -> None:
    pickle.dump(item, channel, pickle.HIGHEST_PROTOCOL)
    channel.flush()


def _serve(target: object, channel: Any) -> NoReturn:
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the C library's last words would mislead
        while True:
            method, arguments = pickle.load(channel)
            try:
                answer = method(target, *arguments)
            except Exception as error:
                answer = error
            _send(answer, channel)
    finally:
        os._exit(0)


def _end(child: int, channel: Any) -> None:
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    with suppress(ConnectionError):
        channel.close()
