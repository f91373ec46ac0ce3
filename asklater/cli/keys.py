"""`asklater keys`: one key for each agent that uses the HTTP API."""

import json
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

import typer

from asklater.cli.card import local
from asklater.cli.output import AsJson, print_json, print_table, refuse, say, warn
from asklater.domain.times import iso, parse_duration

keys = typer.Typer(
    name="keys",
    help="Make, list, rotate and revoke agents' keys for the HTTP API.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's name, which reviewers see.")]


@keys.command()
def add(
    name: Name,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Send each decision here, signed.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="MEMBER", help="The member id of the person whose agent it is.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and show it once."""
    from asklater.cli.database import service_context
    from asklater.service.admin.keys import add_key

    with service_context() as context:
        made = add_key(context, name, webhook, owner)
    if made is None:
        raise refuse(f"The name {name} is taken. To replace its key, run `asklater keys rotate {name}`.")
    _show_once(made, as_json, "The agent also needs ASKLATER_URL, the address of `serve --api`.")


def _overlap(text: str) -> timedelta:
    try:
        return parse_duration(text, shortest=timedelta())
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


@keys.command()
def rotate(
    name: Name,
    overlap: Annotated[
        timedelta, typer.Option(metavar="DURATION", parser=_overlap, help="How long the old key works too.")
    ] = "PT1H",  # type: ignore[assignment]
    as_json: AsJson = False,
) -> None:
    """Replace a key without downtime. Both own the same packets."""
    from asklater.cli.database import service_context
    from asklater.service.admin.keys import rotate_key

    with service_context() as context:
        made = rotate_key(context, name, overlap)
    if made is None:
        raise refuse(f"No active key has the name {name!r}. `asklater keys list` shows them.")
    _show_once(made, as_json, f"The old key works until {made['old_key_until']}.")


def _show_once(made: dict[str, str], as_json: bool, advice: str) -> None:
    """Print a key, which is a secret, on purpose."""
    if as_json:
        print(json.dumps(made, indent=2))
        return
    print(f"ASKLATER_API_KEY={made['key']}")
    if "webhook_secret" in made:
        print(f"WEBHOOK_SECRET={made['webhook_secret']}")
    warn(f"This isn't shown again. {advice}")


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from asklater.cli.database import service_context
    from asklater.storage.keys import everyone

    with service_context() as context, context.database.read() as db:
        # The rest of a webhook's URL is often a secret too.
        found = [(key, key.webhook_url and urlsplit(key.webhook_url).netloc) for key in everyone(db)]
    if as_json:
        print_json(
            [
                {
                    "name": key.name,
                    "owner": key.owner,
                    "made_at": iso(key.made_at),
                    "revoked_at": key.revoked_at and iso(key.revoked_at),
                    "old_key_until": key.previous_until and iso(key.previous_until),
                    "webhook_host": host,
                    "webhook_error": key.webhook_error,
                }
                for key, host in found
            ]
        )
    elif not found:
        say("No keys. Make one with `asklater keys add NAME`.")
    else:
        print_table(
            ["Name", "Owner", "Made", "Revoked", "Webhook", "Its last error"],
            (
                [
                    key.name,
                    key.owner or "",
                    local(key.made_at),
                    local(key.revoked_at) if key.revoked_at else "",
                    host or "",
                    key.webhook_error or "",
                ]
                for key, host in found
            ),
        )


@keys.command()
def revoke(name: Name) -> None:
    """End a key at once, on every replica."""
    from asklater.cli.database import service_context
    from asklater.service.admin.keys import revoke_key

    with service_context() as context:
        if not revoke_key(context, name):
            raise refuse(f"No key has the name {name!r}. `asklater keys list` shows them.")
    say(f"{name} is revoked. Its pending packets stay with their reviewers, and silence approves none.")
