"""The alert rules, run by promtool on what a real service reports."""

import json
import re
import subprocess
from pathlib import Path
from urllib.request import urlopen

from ruamel.yaml import YAML

from asklater.service.review.deadlines import keep_time
from tests.support.actions import email
from tests.support.office import replica
from tests.support.promtool import promtool

RULES = Path(__file__).parents[2] / "deploy/alerts.yml"
ALERTS = [rule["alert"] for rule in YAML(typ="safe").load(RULES)["groups"][0]["rules"]]
# For each alert that the service below doesn't raise by itself: a series that does.
TROUBLES = {
    "AsklaterDown": ("asklater_listening_replicas", "0x300"),
    "AsklaterIntakeStalled": ("asklater_queue_lag_seconds", "90x300"),
    "AsklaterSlackBehind": ("asklater_oldest_unsent_message_seconds", "900x300"),
    "AsklaterSlackErrors": ('asklater_slack_errors_total{code="is_archived"}', "0+1x300"),
    "AsklaterLoopFailing": ('asklater_loop_failing{loop="Intake"}', "1x300"),
    "AsklaterWebhookFailing": ('asklater_webhook_failing{key="ci"}', "1x300"),
    "AsklaterPagesUnsent": ("asklater_unsent_pages", "1x300"),
    "AsklaterWorkLost": ('asklater_unfinished_decisions{kind="stale"}', "1x300"),
    "AsklaterStillPaused": ("asklater_pauses", "1x300"),
}


def scrape(office, port):
    keep_time(office.context)
    with urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        text = reply.read().decode()
    return text, {name: f"{value}x300" for name, value in re.findall(r"(?m)^(asklater_.*) (\S+)$", text)}


def case(series, *firing):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    query = {"expr": 'max by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "250m"}
    given = [{"series": name, "values": values} for name, values in series.items()]
    return {"interval": "1m", "input_series": given, "promql_expr_test": [query | {"exp_samples": samples}]}


def test_each_rule_fires_for_its_trouble_and_none_when_all_is_well(closed_office, tmp_path):
    office = closed_office
    with replica(office) as port:
        text, well = scrape(office, port)
        office.push(email(f"send_email-{'a' * 32}-1", pipeline="typo", urgent=True, urgent_reason="Now"))
        office.click("1 ·", f"send_email-{'a' * 32}-1")
        office.jump("PT31M")
        _, deserted = scrape(office, port)
    assert set(re.findall(r"asklater_\w+", RULES.read_text())) <= set(re.findall(r"# TYPE (\w+)", text))
    cases = [case(well), case({}, "AsklaterDown"), case(deserted, *(set(ALERTS) - TROUBLES.keys()))]
    cases += [case(well | dict([series]), name) for name, series in TROUBLES.items()]
    (file := tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    for words in (["check", "rules", RULES], ["test", "rules", file]):
        result = subprocess.run([promtool(), *words], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
