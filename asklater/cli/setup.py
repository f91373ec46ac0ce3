"""The commands that set the service up: `init`, `doctor`, `reload` and `config`."""

import json
from dataclasses import asdict
from string import Template
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from asklater.cli.deployment import File, filled_in, link_that_creates_the_app, packaged
from asklater.cli.output import AsJson, print_fields, print_json, refuse, say, warn
from asklater.domain.config import Config, Digest
from asklater.domain.config_values import Channel, Reviewers
from asklater.domain.text import count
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
    printed: Annotated[
        File | None,
        typer.Option(
            "--print", case_sensitive=False, help="Print this file for a deployment, and write nothing."
        ),
    ] = None,
) -> None:
    """Write a config, and print the link that creates the Slack app."""
    from asklater.runtime.settings import Settings

    if printed:
        print(filled_in(printed, Settings()), end="")
        return
    people = [name for names in reviewer or [] for name in names.replace(",", " ").split()]
    values = {
        "channel": json.dumps(_checked("--channel", Channel, channel), ensure_ascii=False) if channel else "",
        "reviewers": f"[{', '.join(_checked('--reviewer', Reviewers, people))}]" if people else "",
        "timezone": _checked("--timezone", Digest, {"timezone": timezone}).timezone,
    }
    if channel and people:
        _checked("--reviewer", Config, {"slack": {"channel": channel, "reviewers": people}})
    template = Template(packaged("starter.yml"))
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
    say("To rehearse without Slack, run `asklater serve --sandbox`.")
    say(f"\nTo create the Slack app, open:\n{link_that_creates_the_app()}\n")
    say("Then set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, and run `asklater doctor` and `asklater serve`.")


def _checked(option: str, kind: Any, value: object) -> Any:
    """Check an option's value by the config's own rules, so that what is written will load."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as failure:
        raise typer.BadParameter(explain(failure.errors()[0]), param_hint=option) from None


def doctor(as_json: AsJson = False) -> None:
    """Check the config, Slack, Redis and the database. It changes nothing."""
    from asklater.runtime.doctor import examine
    from asklater.runtime.settings import Settings

    findings = list(examine(Settings()))
    failed = sum(finding.state == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    else:
        print_fields((f"{finding.state:<8} {finding.check}", finding.message) for finding in findings)
    if failed:
        raise refuse(f"{count(failed, 'check')} failed.")
    if not as_json:
        say("\nNo check failed.")


def reload(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the config file, say what changes, and apply it on every replica."""
    from asklater.cli.database import service_context
    from asklater.runtime.config_file import load_config
    from asklater.runtime.settings import Settings
    from asklater.service.admin.configuring import changes_to, replace_config
    from asklater.service.notify.backups import routing_key_variables

    config = load_config(Settings().config)
    with service_context() as context:
        changes, before = changes_to(context, config), context.config_version
        if not as_json:
            say("\n".join(changes.in_words()) if changes.settings else "No setting changes.")
        for name in sorted(routing_key_variables(config) - routing_key_variables(context.config)):
            warn(f"The config now pages with {name}. Restart any replica that was started without it.")
        version = before if dry_run else replace_config(context, config)
    if as_json:
        print_json(asdict(changes) | {"applied": not dry_run, "version": version})
    else:
        say(f"Version {version} {'stays' if version == before else 'is now'} in force.")


def config(
    version: Annotated[
        int | None,
        typer.Argument(min=1, max=2**31 - 1, help="As a decision names it; by default the newest."),
    ] = None,
) -> None:
    """Print a version of the config, as JSON."""
    from asklater.cli.database import service_context
    from asklater.storage import configs

    with service_context() as context, context.database.read() as db:
        document = configs.document(db, version or configs.version(db))
    if document is None:
        raise refuse(f"There is no version {version}. The newest is {context.config_version}.")
    print_json(document)
