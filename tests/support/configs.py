"""Sections of a config, for `Office.open`."""

NO_BUDGET = {"escalation_policy": {"budget": "unlimited"}}
REVERSIBLE_TAG = {"tools": {"tag": {"reversible": True}}}
TWO_APPROVALS = {"routes": [{"category": "security_boundary", "approvals": 2}]}
