"""What every use case needs."""

from dataclasses import dataclass, field

from asklater.domain.config import Config
from asklater.domain.times import Clock, utc_now
from asklater.service.heartbeat import Heartbeat
from asklater.service.open_clicks import OpenClicks
from asklater.storage.database import Database


@dataclass
class Context:
    database: Database
    config: Config
    clock: Clock = utc_now
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
    clicks: OpenClicks = field(default_factory=OpenClicks)
