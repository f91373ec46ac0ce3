"""Secret parameters, which the config names and no reviewer sees."""

from typing import Any

from asklater.domain.config import Config
from asklater.domain.risk import matches, tool_configs

MASK = "••••••"


def masked(params: dict[str, Any], tool: str | None, config: Config) -> dict[str, Any]:
    """The parameters with each secret replaced, at any depth."""
    secrets = [pattern for rule in tool_configs(config, tool or "") for pattern in rule.mask]

    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: MASK if matches(key, secrets) else hide(item) for key, item in value.items()}
        return [hide(item) for item in value] if isinstance(value, list) else value

    return dict(hide(params)) if secrets else params
