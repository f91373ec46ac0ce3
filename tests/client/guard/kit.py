import pytest

from asklater import Parked, branch
from asklater.domain.status import Outcome


def replay(client, function, *args, **kwargs):
    with branch(client, task_id="T-1", plan_version=3):
        return function(*args, **kwargs)


def parks(client, function, *args, **kwargs):
    """The id of the packet on which one run of the branch stops."""
    with pytest.raises(Parked) as parked:
        replay(client, function, *args, **kwargs)
    return parked.value.id


def store_edit(live_rig, packet_id, **details):
    """An approval with `params` and `invalidated_steps`, unchecked, so that a bad edit reaches the guard."""
    live_rig.store(packet_id, Outcome.OPTION, "run", **details)
