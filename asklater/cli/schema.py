"""`asklater schema`."""

from asklater.cli.output import print_json
from asklater.domain.packet import Packet


def schema() -> None:
    """Print the packet's JSON Schema."""
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema"} | Packet.model_json_schema())
