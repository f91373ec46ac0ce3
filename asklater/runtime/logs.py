"""Logging for the service."""

import logging


def start_logging() -> None:
    # Only asklater's own lines go below warnings: the libraries' would hold tokens and bodies.
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("asklater").setLevel(logging.INFO)
