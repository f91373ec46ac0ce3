# For Prometheus's `rule_files`. With several installations, add a label of yours to each `max`.
groups:
  - name: asklater
    rules:
      - alert: AsklaterDown
        expr: absent(asklater_listening_replicas) or max(asklater_listening_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica can record a click. Run `asklater doctor`."
      - alert: AsklaterIntakeStalled
        expr: max(asklater_queue_lag_seconds) > 60 or max(asklater_redis_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Agents' messages aren't being taken in."
      - alert: AsklaterSlackBehind
        expr: max(asklater_oldest_unsent_message_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has waited over ten minutes for Slack. Run `asklater status`."
      - alert: AsklaterSlackErrors
        expr: sum by (code) (increase(asklater_slack_errors_total{code!="ratelimited"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Slack keeps answering {{ $labels.code }}."
      - alert: AsklaterLoopFailing
        expr: min by (loop) (asklater_loop_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.loop }} is failing on every replica. The log says why."
      - alert: AsklaterWebhookFailing
        expr: max by (key) (asklater_webhook_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The receiver of the key {{ $labels.key }} takes no webhooks."
      - alert: AsklaterPagesUnsent
        expr: max(asklater_unsent_pages) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "PagerDuty isn't taking events."
      - alert: AsklaterNoWorker
        expr: max by (pipeline) (asklater_decisions_without_worker) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Decisions wait for the pipeline {{ $labels.pipeline }}, which has no worker."
      - alert: AsklaterWorkUnfinished
        expr: max(asklater_oldest_unfinished_seconds) > 1800 unless max(asklater_pauses) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A decision hasn't been acted on for half an hour. Run `asklater list --unfinished`."
      - alert: AsklaterWorkLost
        expr: max by (kind) (asklater_unfinished_decisions{kind=~"stale|dead_letter"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Work was lost as {{ $labels.kind }}. Run `asklater list --unfinished`."
      - alert: AsklaterStillPaused
        expr: max(asklater_pauses) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "A pause has lasted four hours, and approvals run out meanwhile."
