"""What every use case needs."""

from dataclasses import dataclass

from asklater.domain.config import Config
from asklater.domain.times import Clock, utc_now
from asklater.storage.database import Database


@dataclass(frozen=True)
class Context:
    database: Database
    config: Config
    clock: Clock = utc_now
