"""`asklater init`."""

import json
from importlib.resources import files
from string import Template
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from asklater.cli.failures import refuse
from asklater.cli.output import say
from asklater.domain.config import Config, Digest
from asklater.domain.config_values import Channel, Reviewers
from asklater.domain.validation import explain


def init(
    channel: Annotated[
        str | None, typer.Option(help="The channel's id or name, or `direct` for direct messages.")
    ] = None,
    reviewer: Annotated[
        list[str] | None, typer.Option(help="A member id, a user group id or `anyone`. Repeat it for more.")
    ] = None,
    timezone: Annotated[str, typer.Option(help="The digests' IANA time zone.")] = "UTC",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented config to asklater.yml, or to ASKLATER_CONFIG."""
    from asklater.runtime.settings import Settings

    people = [name for names in reviewer or [] for name in names.replace(",", " ").split()]
    values = {
        "channel": json.dumps(_checked("--channel", Channel, channel), ensure_ascii=False) if channel else "",
        "reviewers": f"[{', '.join(_checked('--reviewer', Reviewers, people))}]" if people else "",
        "timezone": _checked("--timezone", Digest, {"timezone": timezone}).timezone,
    }
    if channel and people:
        _checked("--reviewer", Config, {"slack": {"channel": channel, "reviewers": people}})
    template = Template((files("asklater.cli") / "starter.yml").read_text(encoding="utf-8"))
    path = Settings().config
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.writelines(f"{line.rstrip()}\n" for line in template.substitute(values).splitlines())
    except FileExistsError:
        raise refuse(f"{path} already exists. Edit it, or pass --force to replace it.") from None

    say(f"Wrote {path}. Digest times are in {values['timezone']}.")
    if not channel:
        say('Fill in slack.channel: an id such as C0123456789, a quoted name such as "#review", or direct.')
    if not people:
        say("Fill in slack.reviewers: member or user group ids, as in [U0123456789], or `anyone`.")
    say("To start, set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, and run `asklater serve`.")
    say("To rehearse without Slack, run `asklater serve --sandbox`.")


def _checked(option: str, kind: Any, value: object) -> Any:
    """By the config's own rules, so that what is written will load."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as failure:
        raise typer.BadParameter(explain(failure.errors()[0]), param_hint=option) from None
