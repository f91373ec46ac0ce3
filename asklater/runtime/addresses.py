"""Where the service listens."""

import ipaddress
import re
import socket
from typing import NamedTuple, Self

from asklater.domain.errors import SetupError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def read(cls, option: str, text: str) -> Self:
        found = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})", text.strip(), re.ASCII)
        if not found or int(found[3]) > 65535:
            raise SetupError(
                f"{option} must be HOST:PORT, such as 127.0.0.1:3000, 0.0.0.0:3000 or [::]:3000."
            )
        return cls((found[1] or found[2]).lower(), int(found[3]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def bind(self) -> socket.socket:
        try:
            return socket.create_server(self, family=socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        except OSError as error:
            reason = (error.strerror or str(error)).partition(" (while")[0]
            raise SetupError(f"Can't listen on {self}: {reason}.") from None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
