# asklater's configuration. A key that is left out takes the value shown here, unless its comment says.
# Run `asklater reload` after a change. Tokens go in the environment, never in this file.

slack:
  # Where digests go: an id such as C0123456789, or a name in quotes. Invite the bot to it.
  # With `direct`, each reviewer gets a direct message instead.
  channel: $channel
  # Who may decide: member ids and user group ids, as in [U0123456789, S0123456789], or `anyone`.
  # To find a member id in Slack, open the profile's menu and choose "Copy member ID".
  reviewers: $reviewers
  # Who else is told when an urgent or must-escalate packet waits too long; see the route below.
  backup:

digest:
  times: ["09:00", "16:00"]
  timezone: $timezone  # an IANA name, such as Europe/Berlin; UTC when left out
  days: [mon, tue, wed, thu, fri]
  max_cards: 100  # any others are counted as waiting
  spot_checks: 3  # automatic decisions that each digest asks reviewers to grade

review:
  undo: PT10S  # how long a choice in Slack can be taken back; PT0S turns that off
  sitting: PT10M  # after an answer, that task's next five questions come at once for this long
  group_alike: true  # show alike questions as one group
  command_line: true  # false refuses `asklater decide` and `asklater settle`

escalation_policy:
  # How many questions may go to a person. A limit, or the whole budget, can be `unlimited`.
  budget:
    per_task: 2
    per_run: 10
    shared_by: task
  # For each agent, and each key, so that one that loops can't drown the rest. `unlimited` when left out.
  quotas:
    pending_per_agent: 200  # further packets take their safe option at once
    urgent_per_agent_per_hour: 5  # further ones wait for the digest
  # These categories always go to a person, and spend no budget.
  must_escalate: [irreversible_action, security_boundary]
  # Reversible questions in these categories get the agent's own recommendation at once.
  never_escalate: [naming_and_style, test_structure, choice_between_equivalent_libraries_already_in_repo]
  # What happens once the budget is spent.
  over_budget_fallback:
    reversible: proceed_with_recommendation  # or take_safe_option, or abort_branch
    irreversible: take_safe_option  # or abort_branch
  # Report automatic decisions in the digest. The audit log has them either way.
  log_every_decision: true
  # A timeout runs from when its packet was `raised`, or from when it was first `shown`.
  timeout_starts: raised
  # An approved action that hasn't run within this time is stale.
  approval_lifetime: P1D

# How long resolved packets keep their text, such as P90D. With no value, nothing is removed.
retention:

# The periods that `asklater metrics` reports on.
sprints:
  start: 2024-01-01  # the first day of any one of your sprints
  days: 14
  # From these values up, a sprint is read as having many escalations, or many overrides.
  high_escalations_per_task: 1
  high_override_rate: 0.25

# The evidence that a suggestion needs. A person approves each one.
learning:
  min_count: 10
  min_days: 3
  min_reviewers: 2  # a team of one sets 1
  min_agreement: 0.7  # a lower confidence bound on the share of answers that agree
  standing_answer_lifetime: P30D

# For each agent's key, with `serve --api`.
api:
  requests_per_second: 200
  open_waits: 2048

# Which calls need nobody (allow), always a person (ask), or are refused (deny). A call that no rule allows asks.
rules:
  - use: coding  # commands that only read inside the project, and changes to its ordinary files
#  - {command: [go test, make lint], then: allow}
#  - {command: git push --force, then: deny, reason: Open a pull request.}
#  - {tool: refund, when: "params.euros <= 100", then: allow, at_most: 3}

# Your agents' tools, by name or glob. A tool that isn't listed counts as irreversible.
# Tokens, keys and values under names such as `password` are always hidden; `mask` adds names.
# `limits` gives parameters a JSON Schema, which binds both agents and reviewers' edits.
tools:
#  send_email: {reversible: false, limits: {to: {pattern: '@example\.com$$'}}}
#  cancel_order: {note: "Orders can be cancelled until they ship."}  # shown on its cards
#  "iam_*": {reversible: true, category: security_boundary, mask: [ssn, "*_pin"]}

# Other channels or reviewers for some packets, matched by category, tool, agent or task.
routes:
#  - category: security_boundary
#    channel: C0987654321
#    reviewers: [U0123456789, U0987654321]
#    approvals: 2
#    backup:  # never inherited from `slack`
#      after: PT30M
#      reviewers: [S0123456789]
#      pagerduty: {after: PT1H}  # with the integration key in PAGERDUTY_ROUTING_KEY
