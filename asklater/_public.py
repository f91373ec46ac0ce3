"""What `import asklater` offers."""

from asklater.client.clients import AsyncClient, Client
from asklater.client.errors import ActionFailed, NotPerformed, Parked, Unreachable, WaitTimeout
from asklater.client.guard import guard
from asklater.client.guard.branches import branch
from asklater.client.worker import Worker
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.ledger import Effect
from asklater.domain.packet import Action, Evidence, Option, Packet, Recommendation
from asklater.domain.precedents import Precedent, Precedents
from asklater.domain.status import Problem, Status
from asklater.domain.triage import Thresholds, Triage, triage

__all__ = [
    "Action",
    "ActionFailed",
    "AsklaterError",
    "AsyncClient",
    "Client",
    "Effect",
    "Evidence",
    "NotPerformed",
    "Option",
    "Packet",
    "Parked",
    "Precedent",
    "Precedents",
    "Problem",
    "Recommendation",
    "SetupError",
    "Status",
    "Thresholds",
    "Triage",
    "Unreachable",
    "WaitTimeout",
    "Worker",
    "branch",
    "guard",
    "triage",
]
