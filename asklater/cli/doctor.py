"""`asklater doctor`"""

from dataclasses import asdict

from asklater.cli.failures import refuse
from asklater.cli.output import AsJson, print_fields, print_json, say
from asklater.domain.text import count


def doctor(as_json: AsJson = False) -> None:
    """Check the config, Slack, Redis and the database. It changes nothing."""
    from asklater.runtime.doctor import examine
    from asklater.runtime.settings import Settings

    findings = list(examine(Settings()))
    failed = sum(finding.state == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": [asdict(finding) for finding in findings]})
    else:
        print_fields((f"{finding.state:<8} {finding.check}", finding.message) for finding in findings)
    if failed:
        raise refuse(f"{count(failed, 'check')} failed.")
    if not as_json:
        say("\nNo check failed.")
