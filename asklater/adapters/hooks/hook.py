"""The hook: from a host's event, through the gate, to the host's reply."""

import json
from collections.abc import Mapping

from asklater.adapters.hooks import files, places
from asklater.adapters.hooks.hosts import Event, Json
from asklater.client.call import Call
from asklater.client.clients import Client
from asklater.client.errors import ActionFailed, NotPerformed, Parked
from asklater.client.gate import Gate
from asklater.domain.status import Source
from asklater.domain.text import canonical

_NO_ANSWER = "The agent made the call again, without an answer. Its tool may have no place for one."


def review(event: Event, asker: Mapping[str, str], wait: float) -> Json | None:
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

    call = _call(event, asker, label)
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
        return host.deny(str(parked))
    except NotPerformed as refusal:
        can_answer = label and refusal.status.reviewer_question
        return host.deny(f"{refusal} Put your answer in `{label}`." if can_answer else str(refusal))
    if ran.is_replay:
        return host.deny(ran.notice)
    is_by_the_config = ran.status.source == Source.RULE and not ran.status.decided_by
    return host.let_pass() if is_by_the_config else host.allow(approved, ran.notice)


def _call(event: Event, asker: Mapping[str, str], label: str | None) -> Call:
    place = places.place_of(event)
    folder, is_sure = place["folder"] or event.folder, place["folder"]
    state, evidence = places.state_of(event), files.evidence_for(event)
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
    return Call(event.tool, event.arguments, {**asker, **fields}, answer=answer, place=place)
