"""From a host's event, through the gate, to the host's reply."""

import json
import os
from collections.abc import Mapping
from typing import Any

from asklater.adapters.hooks import files
from asklater.adapters.hooks.diffs import evidence_for
from asklater.adapters.hooks.event import Event
from asklater.adapters.hooks.hosts import Json
from asklater.client.blocking import Client
from asklater.client.errors import ActionFailed, NotPerformed, Parked
from asklater.client.gate import Call, Gate
from asklater.domain.text import canonical

_FOLDERS = ("workdir", "working_directory", "dir_path", "cwd")
_NO_ANSWER = "The agent made the call again, without an answer. Its tool may have no place for one."


def review(event: Event, asker: Mapping[str, str], wait: float) -> Json:
    """The host runs the tool, so the one run that the ledger records is the handing over."""
    host, label = event.host, event.host.labels.get(event.tool)
    incidental = {label, *host.patience.get(event.tool, ()), *host.patience.get("*", ())}
    approved: Json = {}

    def essence(arguments: Json) -> Json:
        return {name: value for name, value in arguments.items() if name not in incidental}

    def hand_over(params: Json, idempotency_key: str) -> str:
        given, edited = essence(event.arguments), essence(params)
        if canonical(given) != canonical(edited) and not host.takes_edit(event.tool, given, edited):
            raise ActionFailed(f"this host can't apply the reviewer's edit. Use {json.dumps(edited)}")
        approved.update(params)
        return "Handed to the host."

    call = _call(event, asker, label)
    # The files may change while this waits.
    gate = Gate(Client(), call, still_valid=lambda: files.state_of(event) == call.fields["plan_version"])
    identity = [event.folder, essence(event.arguments), *filter(None, [event.subagent])]
    try:
        ran = gate.drive(gate.run_next(hand_over, wait, _parked_as(gate, event, label, identity) or identity))
    except Parked as parked:
        return host.deny(str(parked))
    except NotPerformed as refusal:
        can_answer = label and refusal.status.reviewer_question
        return host.deny(f"{refusal} Put your answer in `{label}`." if can_answer else str(refusal))
    return host.deny(ran.notice) if ran.is_replay else host.allow(approved, ran.notice)


def _parked_as(gate: Gate, event: Event, label: str | None, identity: list[Any]) -> list[Any] | None:
    """A stored question may have the call's timeout in its id."""
    whole = [event.folder, {name: value for name, value in event.arguments.items() if name != label}]
    is_stored = not event.subagent and whole != identity and gate.client.status(f"{gate.id(whole)}-1")
    return whole if is_stored else None


def _call(event: Event, asker: Mapping[str, str], label: str | None) -> Call:
    named = (value for name in _FOLDERS if isinstance(value := event.arguments.get(name), str) and value)
    folder = os.path.normpath(os.path.join(event.folder, own)) if (own := next(named, None)) else event.folder
    is_sure = own or event.tool not in event.host.roaming
    state, evidence = files.state_of(event), evidence_for(event)
    fields = {
        "question": f"Run {event.tool} in {folder}?"
        if is_sure
        else f"Run {event.tool}? Its session is in {folder}, but the command may run in another folder.",
        "context": f"A coding agent's call, from a session in the folder {event.folder}",
        "if_run": " ".join(
            ["It runs once, with the parameters shown.", *files.warnings(event, bool(evidence))]
        ),
        "blast_radius": "It can change whatever the agent can, on the agent's machine and beyond.",
        "evidence": evidence,
        "plan_version": state,
        # What a worker needs to wake the agent.
        "resume": {"branch": event.session, "cwd": event.folder} if event.session else None,
    }
    said = event.arguments.get(label) if label else None
    answer = said if isinstance(said, str) and said.strip() else _NO_ANSWER
    return Call(
        event.tool, event.arguments, {**asker, **fields}, answer=answer, folder=folder if is_sure else None
    )
