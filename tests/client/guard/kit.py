import pytest

from asklater import Parked, branch
from asklater.domain.status import Outcome
from asklater.storage import records


def replay(client, function, *args, **kwargs):
    with branch(client, task_id="T-1", plan_version=3):
        return function(*args, **kwargs)


def parks(client, function, *args, **kwargs):
    """The id of the packet on which one run of the branch stops."""
    with pytest.raises(Parked) as parked:
        replay(client, function, *args, **kwargs)
    return parked.value.id


def packet_of(backend, packet_id):
    with backend.context.database.read() as db:
        return records.by_id(db, [packet_id])[packet_id].packet


def store_edit(backend, packet_id, **details):
    """An approval with `params` and `invalidated_steps`, unchecked, so that a bad edit reaches the guard."""
    backend.store(packet_id, Outcome.OPTION, "run", **details)
