"""HTTP calls to others, whose `timeout` covers the whole reply. urllib's own covers only each read."""

import io
import socket
from functools import cache
from http.client import HTTPResponse
from time import monotonic
from typing import Any
from urllib.request import AbstractHTTPHandler, HTTPHandler, HTTPSHandler, OpenerDirector, build_opener

_LONGEST_REPLY = 16 * 2**20


class _InTime(io.RawIOBase):
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._file = connection, connection.makefile("rb", 0)
        self._deadline, self._room = monotonic() + (connection.gettimeout() or 60), _LONGEST_REPLY

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            if (left := self._deadline - monotonic()) <= 0:
                raise TimeoutError
            self._connection.settimeout(left)
            self._room -= (size := self._file.readinto(buffer) or 0)
        except TimeoutError:
            raise TimeoutError("The reply took too long.") from None
        if self._room < 0:
            raise OSError("The reply is too large.")
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


class _Reply(HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        unbounded, self.fp = self.fp, io.BufferedReader(_InTime(sock))
        unbounded.close()


@cache
def _with_a_deadline(connection: Any) -> Any:
    return type(connection.__name__, (connection,), {"response_class": _Reply})


class _Bounding(AbstractHTTPHandler):
    def do_open(self, http_class: Any, req: Any, **options: Any) -> HTTPResponse:
        return super().do_open(_with_a_deadline(http_class), req, **options)


class _Plain(_Bounding, HTTPHandler):
    pass


class _Secure(_Bounding, HTTPSHandler):
    pass


@cache
def opener(*handlers: Any) -> OpenerDirector:
    return build_opener(_Plain, _Secure, *handlers)
