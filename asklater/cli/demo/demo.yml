# The demo's configuration. The policy is the default one, written out so that it can be read.
escalation_policy:
  budget: {per_task: 2, per_run: 10, shared_by: task}
  must_escalate: [irreversible_action, security_boundary]
  never_escalate: [naming_and_style, test_structure, choice_between_equivalent_libraries_already_in_repo]
  over_budget_fallback: {reversible: proceed_with_recommendation, irreversible: take_safe_option}
  log_every_decision: true

slack:
  channel: C0REVIEW01
  reviewers: [U0REVIEWER, U0SECOND01]

digest:
  times: ["09:00", "16:00"]
  timezone: UTC
  days: [mon, tue, wed, thu, fri, sat, sun]

review: {undo: PT10S, group_alike: true}

# These decide whether an action can be undone, whatever its packet claims.
tools:
  send_email: {reversible: false}
  issue_refunds: {reversible: false}
  run_migration: {reversible: false}
  "delete_*": {reversible: false}
  set_feature_flag: {reversible: true}
  update_redirects: {reversible: true}
  "iam_*": {reversible: true, category: security_boundary}

# What a coding agent may do unasked.
rules:
  - use: coding

routes:
  - {category: security_boundary, channel: C0SECURITY, reviewers: [U0REVIEWER, U0SECOND01], approvals: 2}
  - {agent: fixer, channel: C0CODING01}
