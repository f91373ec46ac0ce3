"""Sections of a config, for `Office.open`."""

# Most tests are about one packet and one click, so the harnesses start from this.
AT_ONCE = {"review": {"undo": "PT0S", "group_alike": False, "sitting": "PT0S"}}
NO_BUDGET = {"escalation_policy": {"budget": "unlimited"}}
REVERSIBLE_TAG = {"tools": {"tag": {"reversible": True}}}
TWO_APPROVALS = {"routes": [{"category": "security_boundary", "approvals": 2}]}


def at_once(sections):
    return sections | {"review": AT_ONCE["review"] | sections.get("review", {})}
