"""`asklater ask`, here so that it runs on both transports."""

import json
import subprocess
import sys

import pytest

from asklater.cli import main
from asklater.domain.pauses import Target
from asklater.service.admin import pausing
from tests.support.waiting import eventually


@pytest.fixture
def ask(monkeypatch, live_rig):
    def ask(*words):
        monkeypatch.setattr(sys, "argv", ["asklater", "ask", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code

    return ask


def test_only_a_persons_yes_is_0(ask, live_rig, capsys):
    answers = {
        "yes": lambda id: live_rig.choose(id, "yes"),
        "no": lambda id: live_rig.choose(id, "no"),
        "rejected": lambda id: live_rig.reject(id, note="\x1b[2J"),
        "written": lambda id: live_rig.store(id, "write_in", note="yes"),
    }
    for id, answer in answers.items():
        assert ask("Deploy?", "--id", id) == 3
        answer(id)
    assert [ask("Deploy?", "--id", id, "--wait", 15) for id in answers] == [0, 1, 1, 1]
    assert capsys.readouterr().out.splitlines()[:3] == ["Yes", "No", "No (rejected, from human): \\u001b[2J"]
    assert ask("Deploy?", "--wait", 15, "--timeout", "PT1S", "--json") == 1
    assert json.loads(capsys.readouterr().out)["source"] == "timeout"


def test_a_yes_covers_neither_another_question_nor_a_new_one(ask, live_rig, capsys):
    ask("Deploy 4.2?", "--id", "d")
    live_rig.choose("d", "yes")
    assert (ask("Deploy 4.3?", "--id", "d"), ask("Deploy 4.2?")) == (2, 3)
    assert "other content" in capsys.readouterr().err


def test_faults_are_2(ask, tmp_path, capsys):
    (tmp_path / "big").write_text("x" * 30_001)
    (tmp_path / "wide").write_text("x", "utf-16")
    faults = {
        "question": [""],
        "options": ["Go?", "--option", "Only one"],
        "timeout": ["Go?", "--timeout", "soon"],
        "No such file": ["Go?", "--evidence", tmp_path / "missing"],
        "30,000": ["Go?", "--evidence", tmp_path / "big"],
        "UTF-8": ["Go?", "--evidence", tmp_path / "wide"],
        "standard input": ["Go?", "--context", "-", "--evidence", "diff:-"],
    }
    for cause, words in faults.items():
        assert (ask(*words), cause in capsys.readouterr().err) == (2, True), cause


def test_it_waits_with_options_from_a_pipe_as_windows_writes_them(live_rig, tmp_path):
    (tmp_path / "Fix.DIFF").write_bytes(b"\xef\xbb\xbf+a\r\n")
    words = [
        "ask",
        "Which?",
        "--id",
        "w",
        "--option",
        "-",
        "--evidence",
        tmp_path / "Fix.DIFF",
        "--wait",
        "60",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "asklater", *words], **pipes) as script:
        script.stdin.write(b"\xef\xbb\xbfNow\r\n\r\nMonday\r\n")
        script.stdin.close()
        packet = eventually(lambda: live_rig.record("w")).packet
        live_rig.choose("w", "1")
        assert (script.stdout.read(), script.wait()) == (b"Now\n", 0)
    assert [option.description for option in packet.options] == ["Now", "Monday"]
    assert packet.evidence == [{"kind": "diff", "title": "Fix.DIFF", "text": "+a\n"}]


def test_a_pause_holds_a_yes(ask, live_rig, capsys):
    ask("Deploy?", "--id", "d")
    pausing.pause(live_rig.context, Target(), "An incident", "operator")
    live_rig.choose("d", "yes")
    assert ask("Deploy?", "--id", "d", "--wait", 0.3) == 3
    assert "An incident" in capsys.readouterr().err
    pausing.unpause(live_rig.context, Target(), "operator")
    assert ask("Deploy?", "--id", "d") == 0
