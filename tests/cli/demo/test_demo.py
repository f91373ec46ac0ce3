import json
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
from playwright.sync_api import expect

from asklater.cli.demo import plays
from asklater.cli.demo import stage as staging
from asklater.cli.demo.agents import Agents
from asklater.cli.demo.stage import set_stage
from asklater.domain.config import Reviewing
from asklater.runtime.embedded import free_port, is_listening
from asklater.storage import audit

from .running import COMMAND, running_demo


def test_headless_plays_every_route_and_touches_nothing_of_a_real_deployment(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deployment:
        address = f"127.0.0.1:{deployment.getsockname()[1]}"
        theirs = {
            "SLACK_BOT_TOKEN": "xoxb-theirs",
            "SLACK_APP_TOKEN": "xapp-theirs",
            "SLACK_API_URL": f"http://{address}/api/",
            "ASKLATER_REDIS_URL": f"redis://{address}/0",
            "ASKLATER_REDIS_PREFIX": "theirs:",
            "ASKLATER_DATABASE_URL": f"sqlite:///{tmp_path}/theirs.sqlite3",
            "ASKLATER_CONFIG": str(tmp_path / "missing.yml"),
        }
        for name, value in theirs.items():
            monkeypatch.setenv(name, value)
        with running_demo(tmp_path, "--headless", "--report", str(tmp_path / "report.html")) as demo:
            assert demo.process.wait(90) == 0, demo.output
        deployment.setblocking(False)
        with pytest.raises(BlockingIOError):
            deployment.accept()

    assert "19 decisions waiting: 15 in #agent-review and 2 in #" in demo.output
    assert re.findall(r"^fixer +(\S+) .*may run Bash \((.*)\)", demo.output, re.M) == [
        ("git-log", "by a rule"),
        ("test-cart", "Reviewer"),
        ("test-checkout", "by a rule"),
    ]
    assert "37 packets: 37 resolved, 0 unresolved." in demo.output
    assert {(a, b): int(n) for a, b, n in re.findall(r"^(\w+) +(\w+) +(\d+)$", demo.output, re.M)} == {
        ("agent", "withdrawn"): 1,
        ("human", "option"): 14,
        ("human", "write_in"): 1,
        ("human", "rejected"): 2,
        ("never_escalate", "option"): 7,
        ("over_budget", "abort_branch"): 2,
        ("over_budget", "option"): 3,
        ("over_budget", "safe_option"): 2,
        ("precedent", "rejected"): 1,
        ("timeout", "abort_branch"): 1,
        ("timeout", "option"): 1,
        ("timeout", "safe_option"): 2,
    }
    assert len(re.findall(r"^(?:planner|coder-[ab]|reviewer) ", demo.output, re.M)) == 37 + 1  # and an answer
    assert "may run iam_attach_policy (Reviewer and Second reviewer)" in demo.output
    for line in (
        "The form refuses reply_to: ",
        "may run send_email as edited (Reviewer)",
        "reply_to: support@example.com → recall@example.com",
        "redoes: publish-help-article",
        "replans: wrong target (Reviewer)\n          “Count guest orders as activity.”",
        "resumes with a written answer: “Use the last known rate, or",
        "resumes: Show them last (Reviewer, in bulk)",
        "discount-stacking-answer   resumes: Give the better discount (Reviewer)",
    ):
        assert line in demo.output
    assert (tmp_path / "report.html").as_uri() in demo.output
    assert "Simulated history" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["report.html", "terminal.txt", "tmp"]


def test_headless_fails_and_names_the_packets_that_the_script_leaves(monkeypatch, capsys):
    monkeypatch.setattr(plays, "SCRIPT", plays.SCRIPT[:1])
    monkeypatch.setattr(Agents, "await_decisions", lambda *_: None)
    with set_stage(0) as stage, pytest.raises(typer.Exit) as stop:
        plays.play_script(stage)
    assert stop.value.exit_code == 1
    left = capsys.readouterr().err
    assert "bottle-recall-email" in left and "dormant-accounts-again" in left
    assert "name-discount-class" not in left


@pytest.mark.thorough
def test_what_the_script_says_of_its_reviewers_happened(monkeypatch):
    monkeypatch.setenv("PAGERDUTY_EVENTS_URL", "http://127.0.0.1:1/theirs")
    config = staging.load_config(staging.DATA / "demo.yml").model_copy(
        update={"review": Reviewing(undo="PT3S", group_alike=True)}
    )
    monkeypatch.setattr(staging, "load_config", lambda _: config)
    with set_stage(0) as stage:
        assert stage.settings.pagerduty_url.startswith(stage.slack.url)
        plays.play_script(stage)
        with stage.service.context.database.read() as db:
            handed, flagged, slipped = (
                [entry.event for entry in audit.history(db, stage.record(name).seq)]
                for name in ("invoice-numbering", "discount-stacking", "wallet-payments-failing")
            )
    assert "handed_over" in handed and "needed_another_tab" in flagged and "undone" in slipped


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = str(other.getsockname()[1])
        result = subprocess.run([*COMMAND, "--port", port], capture_output=True, text=True, timeout=60)
    assert result.returncode == 2
    assert result.stderr.startswith(f"The page can't use port {port}")


def press(within, name):
    within.get_by_role("button", name=name).click()


@pytest.mark.thorough
def test_an_edit_is_refused_beside_its_field_then_approved_and_shown_as_a_diff(browser, tmp_path):
    with running_demo(tmp_path, "--no-browser") as demo, browser.new_page() as page:
        page.goto(demo.url)
        press(page.locator(".actions:has-text('Send the email') + .actions"), "More options")
        page.get_by_role("menuitem", name="Edit…").click()
        form = page.get_by_role("dialog", name="Edit and approve")
        form.get_by_label("subject").fill("Your Trail 750 bottle needs a <b>safer</b> lid")
        form.get_by_label("reply_to").fill("the recall team")
        form.get_by_role("checkbox", name="publish-help-article").check()
        press(form, "Approve")
        expect(form.get_by_label("reply_to")).to_have_accessible_description(re.compile("must match"))
        expect(form.get_by_role("alert")).to_have_count(1)
        assert "bottle-recall-email" not in demo.output

        form.get_by_label("reply_to").fill("recall@example.com")
        press(form, "Approve")
        expect(form).to_be_hidden()
        demo.says(r"may run send_email as edited \(Reviewer\)\n.*\n.*\n +redoes: publish-help-article")
        digest = page.get_by_role("article").filter(has_text="Edited and approved")
        expect(digest.locator("s")).to_have_text(["support@example.com", "new"], timeout=15_000)
        expect(digest).to_contain_text("new → <b>safer</b> lid")


def test_a_person_clicks_branches_resume_and_ctrl_c_leaves_nothing(browser, tmp_path):
    port = free_port()
    with running_demo(tmp_path, "--no-browser", "--port", str(port)) as demo, browser.new_page() as page:
        page.goto(demo.url)
        expect(page.get_by_role("heading", name="15 decisions are waiting")).to_be_in_viewport()

        press(page, "Send the email")
        press(page.get_by_role("alertdialog"), "Go back")
        press(page, "Don't send it")
        expect(page.get_by_role("button", name="Undo")).to_be_visible()
        press(page, re.compile(r"\d repl"))
        press(page, "Delete them")
        press(page.get_by_role("alertdialog"), "Choose 1")
        expect(page.get_by_role("button", name="Delete them")).to_have_count(0, timeout=15_000)

        assert "dormant-accounts-again" not in demo.output
        press(page, "Delete nothing yet")

        # The printed lines, pasted as they are, with a packet whose text tries to clear the screen.
        pasted = demo.says(r"(?s)    export .*? digest\n")
        file = Path(re.search(r" push (\S+)", pasted)[1])
        packet = json.loads(file.read_text())
        packet["options"][0]["description"] = "Replica\x1b[2J\n[red]"
        file.write_text(json.dumps(packet))
        subprocess.run(["sh", "-ec", pasted], check=True, timeout=60)
        assert json.loads(subprocess.check_output(demo.says(r"curl .*"), shell=True))["status"] == "pending"
        page.get_by_label("Command").fill("/escalations show my-packet-1")
        page.get_by_label("Command").press("Enter")
        press(page.get_by_role("article").filter(has_text="Only visible to you"), "Replica")
        demo.says(r"planner +bottle-recall-email +resumes: Don't send it \(Reviewer\)")
        demo.says(r"delete-old-photos +resumes: Delete them; may run delete_objects")
        demo.says(r"dormant-accounts-again +asks")
        demo.says(re.escape(r"resumes: Replica\u001b[2J [red] (Reviewer)"))

        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(30) == 0
    assert "Traceback" not in demo.output and "\x1b" not in demo.output
    assert not is_listening(port)
    assert not is_listening(urlsplit(demo.says(r"redis://\S+")).port)
    assert list((tmp_path / "tmp").iterdir()) == []
