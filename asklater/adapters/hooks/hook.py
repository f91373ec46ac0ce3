"""The hook: from a host's event, through the gate, to the host's reply."""

import json
import os
from collections.abc import Mapping
from typing import Any

from asklater.adapters.hooks import files, places
from asklater.adapters.hooks.hosts import Event, Json, name_of
from asklater.adapters.hooks.parked import ParkedCall, ParkedCalls
from asklater.adapters.hooks.transcript import read_transcript
from asklater.client.background import background_for
from asklater.client.call import Call
from asklater.client.clients import Client
from asklater.client.errors import ActionFailed, NotPerformed, Parked
from asklater.client.gate import Gate
from asklater.domain.status import Source
from asklater.domain.text import canonical

_WHO_ASKS = ("ASKLATER_TASK_ID", "ASKLATER_RUN_ID", "ASKLATER_AGENT", "ASKLATER_PIPELINE")
_NO_ANSWER = "The agent made the call again, without an answer. Its tool may have no place for one."


def review(event: Event, asker: Mapping[str, Any], wait: float, *, has_context: bool = True) -> Json | None:
    """Take a host's event through the gate, and return the reply for the host.

    The host runs the tool, so the one run that the ledger records is the handing over.
    """
    host, label = event.host, event.host.labels.get(event.tool)
    approved: Json = {}

    def hand_over(params: Json, idempotency_key: str) -> str:
        given, edited = event.essence(event.arguments), event.essence(params)
        if canonical(given) != canonical(edited) and not host.takes_edit(event.tool, given, edited):
            raise ActionFailed(f"this host can't apply the reviewer's edit. Use {json.dumps(edited)}")
        approved.update(params)
        return "Handed to the host."

    call, parked_calls = _call(event, asker, label, has_context), ParkedCalls(name_of(host))
    # The files may change while this waits.
    gate = Gate(Client(), call, still_valid=lambda: places.state_of(event) == call.fields["plan_version"])
    with_timeouts = [event.folder, {name: value for name, value in event.arguments.items() if name != label}]
    try:
        ran = gate.drive(
            gate.run_next(
                gate.identify(event.what, None if event.subagent else with_timeouts), hand_over, wait
            )
        )
    except Parked as parked:
        # As an argument of the host's command, the session mustn't pass for an option.
        if event.session and not event.session.startswith("-"):
            names = {name: os.environ[name] for name in _WHO_ASKS if name in os.environ}
            parked_calls.add(ParkedCall(parked.id, event.session, event.folder, parked.revision or -1, names))
        return host.deny(str(parked))
    except NotPerformed as refusal:
        parked_calls.take(str(refusal.status.id))
        can_answer = label and refusal.status.reviewer_question
        return host.deny(f"{refusal} Put your answer in `{label}`." if can_answer else str(refusal))
    parked_calls.take(str(ran.status.id))
    if ran.is_replay:
        return host.deny(ran.notice)
    is_by_the_config = ran.status.source == Source.RULE and not ran.status.decided_by
    return host.let_pass() if is_by_the_config else host.allow(approved, ran.notice)


def _call(event: Event, asker: Mapping[str, Any], label: str | None, has_context: bool) -> Call:
    place = places.place_of(event)
    state, evidence = places.state_of(event), files.evidence_for(event)
    roams = f"⚠️ Its session is in {event.folder}, but the command may run in another folder."
    conversation = read_transcript(event.transcript) if has_context else []
    fields = {
        "if_run": " ".join([*([] if place["folder"] else [roams]), *files.warnings(event, bool(evidence))]),
        "background": background_for(event.essence(event.arguments), conversation),
        "evidence": evidence,
        "plan_version": state,
        # What a worker needs to wake the agent.
        "resume": {"branch": event.session, "cwd": event.folder} if event.session else None,
    }
    said = event.arguments.get(label) if label else None
    answer = said if isinstance(said, str) and said.strip() else _NO_ANSWER
    return Call(event.tool, event.arguments, {**asker, **fields}, answer=answer, place=place)
