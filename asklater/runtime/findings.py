"""What one of doctor's checks found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """The names are public: `asklater doctor --json` prints them."""

    check: str
    state: Literal["ok", "warning", "failed", "skipped"]
    message: str
