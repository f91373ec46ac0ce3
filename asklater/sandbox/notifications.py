"""Whom a new message notifies. An edit or an ephemeral message notifies nobody."""

from asklater.sandbox.model import Message
from asklater.sandbox.workspace import Workspace

_BROADCASTS = ("here", "channel", "everyone")


def notified_by(space: Workspace, message: Message) -> set[str]:
    channel = space.channels[message.channel]
    if channel.partner:
        return {channel.partner}
    people = set(space.followers.get((message.channel, message.thread_ts or ""), ()))
    for name in space.pings(message):
        if name not in _BROADCASTS:
            people.update(space.groups.get(name, []) if name.startswith("S") else [name])
        elif not message.thread_ts:
            people.update(space.users.keys() - (space.away if name == "here" else set()))
    return people - channel.absent
