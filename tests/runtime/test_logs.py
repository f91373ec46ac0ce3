"""Whatever a library, a driver or a crash says, secrets and packets' text stay out of the log."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import logging, sys, threading, warnings
import sqlalchemy as sa
from asklater.runtime.logs import start_logging
from asklater.runtime.settings import Settings
from asklater.scheduler import Loop
from asklater.storage.database import Database

settings = Settings(slack_signing_secret="LEAK0123456789", redis_url="redis://:LEAK%2Fpassword@localhost")
start_logging(sys.argv[1] == "json", settings.secrets, getattr(logging, sys.argv[3]))
body, own = "Pay the " + "LEAK account", logging.getLogger("asklater.test")

def crash():
    try:
        raise KeyError(body)
    except KeyError as error:
        raise ValueError(body) from error

def query():
    with Database(sys.argv[2]).read() as db:
        sqlite = db.dialect.name == "sqlite"
        text = "CAST(:v || x'ff' AS TEXT)" if sqlite else "CAST(CAST(:v AS TEXT) AS INTEGER)"
        db.execute(sa.text("SELECT " + text), {"v": body}).all()

Loop("Querying", query, 0).try_once()
own.info("Tried %s", "xoxb-1-LEAK xapp-1-LEAK amqp://me:LEAK@host/0 ?password=LEAK")
own.info("Then %s", "LEAK0123456789 LEAK/password")
own.info("It's fine: table %s has\\nlines", '"packets"')
own.info("%d", body)
own.debug("A detail")
logging.getLogger("slack_bolt").error(f"Failed on {body}")
warnings.warn(body)
thread = threading.Thread(target=crash)
thread.start()
thread.join()
crash()
"""


@pytest.mark.parametrize(
    ("style", "database", "level"), [("text", "sqlite_url", "INFO"), ("json", "postgres_url", "DEBUG")]
)
def test_nothing_leaks(style, database, level, request):
    command = [sys.executable, "-c", PROGRAM, style, request.getfixturevalue(database), level]
    output = subprocess.run(command, capture_output=True, text=True).stderr
    assert "LEAK" not in output
    for kept in ("Querying is failing", "@host/0", "slack_bolt reported", "It's fine", "has\\nlines"):
        assert kept in output
    assert output.count("caused by builtins.KeyError") == 2
    assert " in query" in output
    assert ("A detail" in output) == (level == "DEBUG")
    if style == "json":
        lines = [json.loads(line) for line in output.splitlines()]
        assert [line["level"] for line in lines[-3:]] == ["warning", "critical", "critical"]
        assert lines[-1]["traceback"][0] == "builtins.ValueError"
