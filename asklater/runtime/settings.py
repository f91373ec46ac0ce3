"""Settings from the environment and the command line: secrets, places and addresses."""

import ipaddress
import re
import socket
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from asklater.domain.errors import SetupError
from asklater.wire.keys import DEFAULT_PREFIX


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ASKLATER_", env_ignore_empty=True, str_strip_whitespace=True, populate_by_name=True
    )

    # An alias takes no prefix, so these keep the names that Slack's own tools use.
    slack_bot_token: SecretStr | None = Field(default=None, validation_alias="slack_bot_token")
    slack_app_token: SecretStr | None = Field(default=None, validation_alias="slack_app_token")
    slack_signing_secret: SecretStr | None = Field(default=None, validation_alias="slack_signing_secret")
    slack_api_url: str = Field(default="https://slack.com/api/", validation_alias="slack_api_url")
    pagerduty_url: str = Field(
        default="https://events.pagerduty.com/v2/enqueue", validation_alias="pagerduty_events_url"
    )

    config: Path = Path("asklater.yml")
    # None means the embedded server. Both URLs can hold a password.
    redis_url: str | None = Field(default=None, repr=False)
    redis_prefix: str = DEFAULT_PREFIX
    database_url: str | None = Field(default=None, repr=False)
    data_dir: Path = Field(default_factory=lambda: user_data_path("asklater", appauthor=False))

    @field_validator("slack_api_url")
    @classmethod
    def _ends_in_a_slash(cls, url: str) -> str:
        return url.rstrip("/") + "/"

    @field_validator("config", "data_dir")
    @classmethod
    def _from_home(cls, path: Path) -> Path:
        # Service managers and env files pass "~" on as it is.
        return path.expanduser()

    @property
    def secrets(self) -> list[str]:
        """What must never be logged."""
        tokens = (self.slack_bot_token, self.slack_app_token, self.slack_signing_secret)
        passwords = re.findall(r"://[^:/\n]*:(.+)@", f"{self.redis_url}\n{self.database_url}")
        return [*(t.get_secret_value().strip() for t in tokens if t), *passwords, *map(unquote, passwords)]

    @property
    def database(self) -> str:
        """The URL for SQLAlchemy. Hosts give out postgres://, which names no driver that we install."""
        if self.database_url:
            return re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", self.database_url)
        return f"sqlite:///{self.data_dir.absolute() / 'asklater.sqlite3'}"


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
