"""Secrets are planted everywhere, and found nowhere that a person or another system can read."""

import json
import random
import re
import shutil
import string
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asklater.domain.answers import Person, Ref
from asklater.domain.masking import MASK, Mask, hidden
from asklater.service.review.deferring import hand_over
from tests.cli.kit import run
from tests.support.actions import step
from tests.support.office import CHANNEL, REVIEWER, SECOND
from tests.support.packets import packet
from tests.support.pagerduty import KEY, PagerDuty
from tests.support.rig import point_commands_at

# Each is made here, so that no scanner takes this file for a leak.
SHAPES = [
    *("ghp_{36}", "github_pat_{22}_{59}", "sk_live_{24}", "sk-ant-api03-{93}", "sk-proj-{74}", "glpat-{20}"),
    *("xoxb-1234567890-{24}", "AIza{35}", "npm_{36}", "hf_{34}", "eyJ{20}.eyJ{30}.{43}", "acme_live_{40}"),
]
SETTINGS = [
    *(
        "PGPASSWORD={} psql",
        "export AWS_SECRET_ACCESS_KEY={}",
        "--api-key {}",
        "password: {}",
        "?token={}&a=b",
    ),
    *('{{"clientSecret": "{}"}}', "postgres://app:{}@db/shop", "curl -H 'Authorization: Bearer {}'"),
    *("curl -u ci:{} x", "mysql -u root -p{}", "DB_PASS='a b;{}' ./run"),
    "-----BEGIN RSA PRIVATE KEY-----\n{0}{0}\n-----END RSA PRIVATE KEY-----",
]


class Planter:
    def __init__(self, seed):
        self._chance, self.planted = random.Random(seed), []

    def value(self, length=12):
        self.planted.append("aZ7" + "".join(self._chance.choices(string.ascii_letters, k=length - 3)))
        return self.planted[-1]

    def token(self):
        parts = self._chance.choice(SHAPES).replace("}", "{").split("{")
        return "".join(self.value(int(part)) if n % 2 else part for n, part in enumerate(parts))

    def text(self):
        secret = (
            self._chance.choice(SETTINGS).format(self.value())
            if self._chance.random() < 0.6
            else self.token()
        )
        return f"See {secret} there"

    def found_in(self, text):
        return [each for each in self.planted if each[3:].lower() in text.lower()]


def planted_packet(plant, id, **changes):
    password, text, token = plant.value(), plant.text, plant.token
    params = {"command": text(), "password": password, "env": [{"name": "API_KEY", "value": plant.value()}]}
    params |= {"pin": plant.value(), "size": 1, token(): "a name", "argv": ["--token", plant.value()]}
    keys = [token(), token()]
    return (
        packet(
            id,
            question=f"{text()} {password}?"[:280],
            context=f"{text()} {password}",
            options=[{"key": key, "description": text(), "consequence": text()} for key in keys],
            recommendation={"option_key": keys[0], "confidence": "high", "reason": text()},
            safe_option_key=keys[1],
            already_tried=[text()],
            blast_radius=text(),
            urgent_reason=text(),
            dependent_steps=[text()],
            labels={"trace": token(), "api_key": plant.value()},
            evidence=[
                {"kind": kind, "title": token(), "text": text()} for kind in ("diff", "code", "log", "table")
            ],
            action={"tool": "sh", "params": params, "option_key": keys[0]},
            extra=text(),
            resume={"state": plant.value()},
            **{
                name: token()
                for name in ("task_id", "run_id", "raised_by", "pipeline", "sprint", "plan_version")
            },
        )
        | changes
    )


@pytest.mark.parametrize("seed", range(3))
def test_no_planted_secret_is_posted_paged_printed_or_exported(
    closed_office, monkeypatch, redis_url, tmp_path, seed
):
    office, plant, pager = closed_office, Planter(seed), PagerDuty()
    monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", KEY)
    office.settings = office.settings.model_copy(update={"pagerduty_url": pager.url})
    slack = {
        "channel": CHANNEL,
        "reviewers": [REVIEWER, SECOND],
        "backup": {"after": "PT1S", "pagerduty": True},
    }
    office.open(slack=slack, tools={"sh": {"mask": ["pin"]}})
    point_commands_at(office, monkeypatch, redis_url)
    ids = ["unclear", "failed", "rejected", "handed", "silent"]
    office.push(*(planted_packet(plant, id, urgent=id == "handed") for id in ids[:4]))
    office.push(
        planted_packet(plant, "silent", timeout="PT1M"),
        planted_packet(plant, "invalid", timeout=plant.token()),
    )
    env = {"file_path": ".env", "content": f"REGION={plant.value()}\n{plant.value()}\n"}
    office.push(packet("env", action={"tool": "Write", "params": env, "option_key": "a"}))
    office.send(
        {"id": "n", "task_id": "T", "raised_by": "a", "decision": plant.text(), "reason": plant.text()},
        "note",
    )
    office.digest()
    for id in ids[:4]:
        for control in ("Read all…", "Edit…"):
            office.click(control, id)
            office.slack.close_modal(REVIEWER, everything=True)
    for id, steps in (("unclear", ["unclear", "unknown"]), ("failed", ["fail"])):
        run("decide", id, "1", "--as", REVIEWER, "--yes")
        step(office, id, "claim")
        for name in steps:
            step(office, id, name, run=1, reason=f"{office.record(id).params['pin']} {plant.text()}")
    step(office, "failed", "gave_up", reason=f"{office.record('failed').params['pin']} {plant.text()}")
    office.click("Reject…", "rejected")
    office.submit({"reason": "other", "note": plant.text()})
    hand_over(
        office.context,
        Ref.of(office.record("handed")),
        Person(REVIEWER),
        Person(SECOND),
        plant.text(),
        office.now,
    )
    office.command(f"pause {plant.text()}")
    office.pass_time(minutes=2)
    office.service.dispatchers["pagerduty"].drain()
    office.press("Review all", office.digest()[0])
    office.slack.open_home(REVIEWER)
    for words in ("", "stats", "show failed"):
        office.command(words)

    commands = [("list", "--status", each) for each in ("all", "invalid")] + [
        ("status",),
        ("list", "--unfinished"),
    ]
    commands += [("metrics", "--by", "agent"), *(("show", id) for id in [*ids, "env", "invalid"])]
    printed = [run(*words, *form).output for words in commands for form in ([], ["--json"])]
    printed += [
        run("export", what, "--format", form).output
        for what in ("decisions", "audit")
        for form in ("csv", "jsonl")
    ]
    printed.append(run("decide", "handed", "2", "--as", REVIEWER, "--yes").output)
    run("report", tmp_path / "report.html")
    pager.close()
    posted = json.dumps([call.params for call in office.slack.calls], ensure_ascii=False, default=str)
    places = {
        "Slack": posted,
        "the pager": json.dumps(pager.events),
        "the report": (tmp_path / "report.html").read_text(),
    }
    places |= {"precedents": json.dumps(office.send({}, "precedents")), "commands": "\n".join(printed)}
    assert {name: plant.found_in(text) for name, text in places.items()} == {name: [] for name in places}
    assert pager.events and "Did sh take place?" in posted and posted.count(MASK) > 100
    assert plant.found_in(json.dumps(office.status("failed")["params"]))  # the agent has the real ones


@given(st.integers())
@settings(max_examples=300)
def test_each_kind_of_secret_is_hidden_with_no_config(seed):
    plant = Planter(seed)
    assert plant.found_in(hidden(plant.text())) == []


BAIT = st.sampled_from(
    [
        *(
            "password=",
            "token=x1",
            "TOKEN='",
            'secret="',
            "password: ",
            "--token ",
            "Bearer ",
            "https://a:",
            "@b",
        ),
        *("Authorization: Basic ", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "+++ .env\n"),
        *("curl -u a:", "mysql -p", "ghp_" + "aB1" * 12, "echo ", " ", "\\", "#", '"password": "', "'", '"'),
    ]
)
WAYS = [
    "; {} now",
    " && {}",
    " | {}",
    "\n{} now",
    "$({})",
    "`{}`",
    "; sudo -p token: {} now",
    "; token={}; $token",
]


@given(
    st.lists(BAIT, max_size=5),
    st.sampled_from(WAYS),
    st.sampled_from(["reboot", "python3", "./wipe.sh"]),
    st.lists(BAIT, max_size=3),
)
@settings(max_examples=1500)
def test_masking_hides_no_command_that_a_shell_would_run(before, way, program, after):
    command = "".join([*before, way.format(program), " ", *after])
    call = {"command": command, "password": program, "file_path": ".env"}
    if program not in Mask((), call).call(call)["command"]:
        assert not {program, "sudo"} & programs_run_by(command)


def programs_run_by(command):
    """By bash's own reading. It is restricted and has no path, so it only names what it can't start."""
    shell = [shutil.which("bash"), "--norc", "-r", "-c", command]
    said = subprocess.run(shell, env={"PATH": "/nonexistent"}, capture_output=True, text=True).stderr
    return set(re.findall(r"line \d+: (\S+): (?:command not found|restricted)", said))


def test_that_check_sees_a_command_and_not_a_quoted_one():
    assert programs_run_by("a='x; reboot' ./wipe.sh; python3") == {"./wipe.sh", "python3"}


@pytest.mark.parametrize(
    "text",
    [
        "git show 4e1aaf3c9b7d5e2f8a6b1c0d9e8f7a6b5c4d3e2f -- src/auth/token.go",
        "id 3f2504e0-4f89-11d3-9a0c-0305e82c3301, pi_3MtwBwLkdIwHu7ix28a3tqPa, toolu_01A09q90qw90lq917835lq9",
        "git checkout sk-1234-fix-the-login-page",
        "token = lexer.next()\ndef sign_in(password: str, token=None): ...",
        "TOKEN_FILE=/run/secrets/token PWD=/srv max_tokens=4096 page_token=abc123",
        'curl -H "Authorization: Bearer $TOKEN" --password-stdin',
    ],
)
def test_hashes_ids_paths_and_code_stay_readable(text):
    assert hidden(text) == text


@pytest.mark.parametrize(
    "text",
    [
        *("PGPASSWORD='$ecretXq7' psql", "PGPASSWORD='(Xq7hunter' psql", "PGPASSWORD='*Xq7dka' psql"),
        "aws configure set aws_secret_access_key wJalrXq7/K7MDENG",
        "npm config set //example.com/:_authToken 8f14Xq7-ceea",
        *("curl https://example.com \\\n  -u admin:Xq7hunter", "mysql -u root \\\n  -pXq7hunter"),
        *("- name: DB_PASSWORD\n  value: Xq7hunter", "<password>Xq7hunter</password>"),
        *('password: str = "Xq7hunter"', "'password' => 'Xq7hunter',", "define('DB_PASSWORD', 'Xq7hunter');"),
        *("source .venv/bin/activate && DB_PASSWORD='k9&Xq7' python app.py", "postgres://app:p4ss&Xq7@db/x"),
        *("Authorization: Api-Key 8f14Xq7", "Cookie: theme=dark; session=8f14e45fceea167aXq7"),
        "git clone https://8f14e45fceea167a5a36dedd4bea25438Xq7@example.com/a/b",
        "cat > .env <<EOF\nMAPS=Xq7abc\nEOF",
        "*** Update File: .env\n-export MAPS=Xq7abc\n+OTHER = Xq7def",
    ],
)
def test_the_ways_in_which_commands_and_code_hold_a_secret(text):
    assert "Xq7" not in Mask().call({"command": text})["command"]


@pytest.mark.parametrize(
    "text",
    [
        '"rotate-token": "node rotate.js && git push --force"',
        'npm pkg set scripts.token="rm -rf build" && npm run token',
        "dropdb --no-password prod_2024",
        'kubectl delete secret "prod-tls-2024"',
        "rm -rf secret_backups_20240101120000",
    ],
)
def test_a_script_or_a_target_is_not_taken_for_a_secret(text):
    assert hidden(text) == text


def test_a_file_of_settings_keeps_its_commands_and_loses_its_values():
    call = {
        "file_path": "ci.env",
        "content": "X=1; rm -rf build\nmake clean\nA='b c'\nB=k9&Lm2\nC=a;reboot\nD=$(id)",
    }
    assert Mask((), call).call(call)["content"].replace(MASK, "*") == (
        "X=*; rm -rf build\nmake clean\nA=*\nB=*\nC=*;reboot\nD=$(id)"
    )
    assert Mask((), call).change("-PW=old`pw1\n+PW=new") == f"-PW={MASK}\n+PW={MASK}"
