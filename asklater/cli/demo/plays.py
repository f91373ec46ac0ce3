"""The two ways to play the Monday: a person clicks, or the script does."""

import json
import os
import shlex
import shutil
import sys
import threading
import webbrowser
from collections import Counter
from pathlib import Path
from typing import NoReturn

from asklater.cli.demo.agents import Agents, print_outcomes
from asklater.cli.demo.script import SCRIPT, Await
from asklater.cli.demo.simulation import show_history
from asklater.cli.demo.stage import DATA, Stage
from asklater.cli.output import refuse, say, warn
from asklater.cli.rehearsal import agents_environment, for_commands
from asklater.domain.text import count
from asklater.service.admin.keys import add_key


def play_script(stage: Stage, report: Path | None = None) -> None:
    agents = _play_until_digest(stage)
    say("Scripted reviewers decide them:\n")
    try:
        for step in SCRIPT:
            if isinstance(step, Await):
                agents.await_decisions({step.packet_id})
                continue
            step.play(stage)
            agents.listen(wait_ms=None)
    except TimeoutError as error:
        warn(f"The script stopped at {step}: {error}")
    else:
        agents.await_decisions(agents.parked)
    if left := print_outcomes(agents.statuses()):
        raise refuse(f"Unresolved: {', '.join(left)}.")
    show_history(stage.settings.data_dir, report)


def play_with_person(stage: Stage, open_browser: bool, report: Path | None) -> NoReturn:
    agents = _play_until_digest(stage)
    say(f"Decide them here, in a local stand-in for Slack:\n\n    {stage.page_url}\n", "bold")
    say("Start with Review all. A choice can be undone for ten seconds, and then its agent hears.")
    say("Try a card's ⋯ menu too: Edit… on the recall email, or Ask the agent… on the discount code.")
    say("In #coding, Allow… on one `go test` adds a rule that settles the other.")
    say("Security questions need two people: the page's top right corner changes who you are.\n")
    _explain_own_packets(stage)
    if open_browser and _has_screen():
        # Some browsers hold their caller until they close.
        threading.Thread(target=webbrowser.open, args=[stage.page_url], daemon=True).start()
    show_history(stage.settings.data_dir, report or stage.settings.data_dir / "simulated-report.html")
    say("Ctrl-C stops the demo and deletes its data. Branches resume here as you click:\n")
    while agents.parked:
        agents.listen()
    print_outcomes(agents.statuses())
    say("\nThe Monday is done. The demo stays up for packets of your own.\n")
    while True:
        agents.listen()


def _play_until_digest(stage: Stage) -> Agents:
    agents = Agents(stage)
    say("It is Monday at an online shop, where a planner, two coders and a reviewer have questions.", "bold")
    say("These are settled without a person:\n")
    agents.work()
    stage.post_digest()
    routes = Counter(record.risk.route for record in map(stage.record, agents.parked) if record)
    places = " and ".join(
        f"{number} in #{stage.slack.channels[stage.service.context.config.route(route).channel].name}"
        for route, number in routes.most_common()
    )
    say(f"\nThe digest is posted, with {count(routes.total(), 'decision')} waiting: {places}.", "bold")
    return agents


def _explain_own_packets(stage: Stage) -> None:
    packet = shutil.copyfile(DATA / "own-packet.json", stage.settings.data_dir / "packet.json")
    program = "asklater" if shutil.which("asklater") else shlex.join([sys.executable, "-m", "asklater"])
    say("To send a packet of your own (edit this one, if you like), paste into another terminal:\n")
    for name, value in agents_environment(stage.settings).items():
        say(f"    export {name}={shlex.quote(value)}")
    say(f"    {program} push {shlex.quote(str(packet))}\n    {for_commands(stage.settings)} {program} digest")
    own = json.loads(packet.read_text("utf-8"))
    over_http = packet.with_name("over-http.json")
    over_http.write_text(json.dumps(own | {"id": "my-packet-2"}, indent=2), "utf-8")
    made = add_key(stage.service.context, own["raised_by"])
    assert made
    say(f"\nOr over HTTP, with the routes at {stage.api_url}/docs:\n")
    words = ["-H", f"Authorization: Bearer {made['key']}", "--data-binary", f"@{over_http}"]
    print(f"    curl {stage.api_url}/v1/packets {shlex.join(words)}", flush=True)  # `say` would hide the key


def _has_screen() -> bool:
    """Whether there is a screen. Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
