# Prometheus alert rules. Each one's description says what to do about it.
groups:
  - name: onceward
    rules:
      - alert: OncewardAbsent
        expr: absent(onceward_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No instance is being scraped."
          description: "Check that the instances run, and that Prometheus reaches /metrics. Runs that fall due meanwhile
            follow their misfire policy."

      - alert: OncewardDatabaseDown
        expr: onceward_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An instance gets no answer from Postgres."
          description: "Look at Postgres, its locks and the network. Instances reconnect by themselves, so do not
            restart them."

      - alert: OncewardBacklogStale
        expr: max by (kind) (onceward_backlog_age_seconds{state="waiting"}) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Due tasks wait for more than a minute."
          description: "Start a worker if none runs. If slots are full, add workers or raise ONCEWARD_WORKER_SLOTS."

      - alert: OncewardBlockedLong
        expr: max(onceward_backlog_age_seconds{state="blocked"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An execution has been blocked for over an hour."
          description: "`onceward status` names the workflow. Resume it, or raise the limit that is below its traffic."

      - alert: OncewardRunsLate
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(onceward_dispatch_lag_seconds_bucket[10m]))) > 1
          or max(onceward_dispatch_overdue_seconds) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Scheduled runs start more than a second late."
          description: "Check commit time and the instances' CPU. Spread schedules that share an instant, or add
            workers."

      - alert: OncewardRunsMissed
        expr: sum by (reason) (increase(onceward_runs_missed_total{reason=~"late|limit|unpublished|crashed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Scheduled runs did not happen."
          description: "`onceward events --type run.missed` names the schedule and the range. Backfill what must still
            run."

      - alert: OncewardExecutionsFailing
        expr: >-
          sum(rate(onceward_executions_total{status="error"}[10m]) or rate(onceward_executions_timed_out_total[10m]))
          / sum(rate(onceward_executions_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than a tenth of executions fail."
          description: "`onceward executions --status error,timedOut` lists them. Fix the cause, and then run `onceward
            retry`."

      - alert: OncewardDeadLetters
        expr: max by (kind) (onceward_dead_letters) > 0
        labels: {severity: critical}
        annotations:
          summary: "A task crashed five times and is set aside."
          description: "`onceward show ID` gives the cause, often a payload that exhausts memory. Then requeue or
            discard it."

      - alert: OncewardTakeovers
        expr: sum(increase(onceward_takeovers_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "An instance died or froze, and its tasks were taken over."
          description: "`onceward events --type task.expired` names the owner. Look for an out-of-memory kill, or a stop
            that was cut short."

      - alert: OncewardCallsRepeated
        expr: sum(increase(onceward_calls_repeated_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A call that was in flight at a crash was sent again."
          description: "`onceward events --type call.repeated` lists them. Check the receivers that ignore
            Idempotency-Key."

      - alert: OncewardCommitsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(onceward_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits take more than a quarter of a second."
          description: "Check Postgres's disk, its synchronous standbys and the oldest snapshot."

      - alert: OncewardOldSnapshot
        expr: max(onceward_oldest_snapshot_age_seconds) > 900 or max(onceward_oldest_snapshot_transactions) > 1e6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An open transaction keeps vacuum from removing finished tasks."
          description: "The instances' logs give its pid. End it with pg_terminate_backend, unless it is a backup."

      - alert: OncewardClockSkew
        expr: abs(onceward_clock_skew_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of Postgres and an instance differ."
          description: "Fix NTP. If every instance alerts, the wrong clock is the database's, which runs follow."

      - alert: OncewardSlotsFull
        expr: sum by (kind) (onceward_slots_in_use) / sum by (kind) (onceward_slots) > 0.8  # one workflow gets 0.84
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nearly every slot is in use."
          description: "Add workers, or look for a slow service that holds calls open."

      - alert: OncewardBudgetExhausted
        expr: >-
          max by (budget, workflow) (count_over_time(onceward_budget_held[10m])
          / ignoring (workflow) group_left count_over_time(onceward_budget_capacity[10m])) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A budget stays exhausted, and this workflow holds the most of it."
          description: "Its further work waits. Look for a slow service or script in it, give it a limit, or add
            instances."

      - alert: OncewardPassesFailing
        expr: increase(onceward_pass_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A background pass keeps failing."
          description: "The instance's log names it, in the line `a background pass failed`."
