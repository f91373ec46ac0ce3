"""An agent's key: its name, its token, and what belongs to it."""

import hashlib
import re
import secrets

KEY_MARK = "key:"  # leads the stored name of whatever is a key's own
NAME_RULE = "1 to 64 letters, digits or the marks . _ -, starting with a letter or digit"
_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
# The name is in the token so that a client can sign its packets with it.
_TOKEN = re.compile(rf"asklater_({_NAME})_[0-9a-f]{{64}}")


def is_a_name(name: str) -> bool:
    return re.fullmatch(_NAME, name) is not None


def new_token(name: str) -> str:
    return f"asklater_{name}_{secrets.token_hex(32)}"


def name_in(token: str) -> str | None:
    """Return the key's name in a token, or None if it isn't shaped like a key. It proves nothing."""
    return found[1] if (found := _TOKEN.fullmatch(token)) else None


def digest_of(token: str) -> str:
    """Hash a token. It is too long to guess, so a fast hash will do."""
    return hashlib.sha256(token.encode()).hexdigest()


def may_claim(key: str, raised_by: str) -> bool:
    return raised_by == key or raised_by.startswith(f"{key}/")


def scoped(key: str | None, name: str) -> str:
    """A task's, run's or note's id as it is stored. Two keys may use the same one, and share nothing."""
    return name if key is None else f"{KEY_MARK}{key}/{name}"


def spenders(key: str | None, task_id: str, run_id: str | None) -> tuple[str, str | None]:
    """The task and the run whose budgets a packet spends."""
    return scoped(key, task_id), run_id and scoped(key, run_id)


def agent_of(key: str | None, raised_by: str) -> str:
    """Whose quota and share a packet uses. All the names under a key are one agent."""
    return raised_by[:200] if key is None else f"{KEY_MARK}{key}"
