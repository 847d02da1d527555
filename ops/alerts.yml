# Prometheus alert rules. docs/how-to/monitor.md says what to do about each.
groups:
  - name: onceward
    rules:
      - alert: OncewardAbsent
        expr: absent(onceward_database_up)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No instance is being scraped."}

      - alert: OncewardDatabaseDown
        expr: onceward_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "An instance gets no answer from Postgres."}

      - alert: OncewardBacklogStale
        expr: max by (kind) (onceward_backlog_age_seconds{state="waiting"}) > 60
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Due tasks wait for more than a minute."}

      - alert: OncewardBlockedLong
        expr: max(onceward_backlog_age_seconds{state="blocked"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An execution has been blocked for over an hour."}

      - alert: OncewardRunsLate
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(onceward_dispatch_lag_seconds_bucket[10m]))) > 1
          or max(onceward_dispatch_overdue_seconds) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Scheduled runs start more than a second late."}

      - alert: OncewardRunsMissed
        expr: sum by (reason) (increase(onceward_runs_missed_total{reason=~"late|limit|unpublished|crashed"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Scheduled runs did not happen."}

      - alert: OncewardExecutionsFailing
        expr: >-
          sum(rate(onceward_executions_total{status="error"}[10m]) or rate(onceward_executions_timed_out_total[10m]))
          / sum(rate(onceward_executions_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than a tenth of executions fail."}

      - alert: OncewardDeadLetters
        expr: max by (kind) (onceward_dead_letters) > 0
        labels: {severity: critical}
        annotations: {summary: "A task crashed five times and is set aside."}

      - alert: OncewardTakeovers
        expr: sum(increase(onceward_takeovers_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "An instance died or froze, and its tasks were taken over."}

      - alert: OncewardCallsRepeated
        expr: sum(increase(onceward_calls_repeated_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A call that was in flight at a crash was sent again."}

      - alert: OncewardCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(onceward_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Commits take more than a quarter of a second."}

      - alert: OncewardOldSnapshot
        expr: max(onceward_oldest_snapshot_age_seconds) > 900 or max(onceward_oldest_snapshot_transactions) > 1e6
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An open transaction keeps vacuum from removing finished tasks."}

      - alert: OncewardClockSkew
        expr: abs(onceward_clock_skew_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The clocks of Postgres and an instance differ."}

      - alert: OncewardSlotsFull
        expr: sum by (kind) (onceward_slots_in_use) / sum by (kind) (onceward_slots) > 0.8  # one workflow gets 0.84
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Nearly every slot is in use."}

      - alert: OncewardBudgetExhausted
        expr: >-
          max by (budget, workflow) (count_over_time(onceward_budget_held[10m])
          / ignoring (workflow) group_left count_over_time(onceward_budget_capacity[10m])) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A budget stays exhausted, and this workflow holds the most of it."}

      - alert: OncewardPassesFailing
        expr: increase(onceward_pass_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A background pass keeps failing."}
