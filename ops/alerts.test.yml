# promtool test rules ops/alerts.test.yml
# Each alert has a case that comes close and stays quiet, and one that fires.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'onceward_database_up', values: 1x30}
    alert_rule_test:
      - {alertname: OncewardAbsent, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_database_up', values: 1 1 stale}
    alert_rule_test:
      - alertname: OncewardAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No instance is being scraped."
              description: "Check that the instances run, and that Prometheus reaches /metrics. Runs that fall due
                meanwhile follow their misfire policy."

  - interval: 1m
    input_series:
      - {series: 'onceward_database_up', values: 1x19 0 1x10}
    alert_rule_test:
      - {alertname: OncewardDatabaseDown, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_database_up', values: 1 0x30}
    alert_rule_test:
      - alertname: OncewardDatabaseDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "An instance gets no answer from Postgres."
              description: "Look at Postgres, its locks and the network. Instances reconnect by themselves, so do not
                restart them."

  - interval: 1m
    input_series:
      - {series: 'onceward_backlog_age_seconds{kind="execution", state="waiting"}', values: 5x30}
      - {series: 'onceward_backlog_age_seconds{kind="execution", state="blocked"}', values: 900x30}
    alert_rule_test:
      - {alertname: OncewardBacklogStale, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_backlog_age_seconds{kind="execution", state="waiting"}', values: 0+60x30}
    alert_rule_test:
      - alertname: OncewardBacklogStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, kind: execution}
            exp_annotations:
              summary: "Due tasks wait for more than a minute."
              description: "Start a worker if none runs. If slots are full, add workers or raise ONCEWARD_WORKER_SLOTS."

  - interval: 1m
    input_series:
      - {series: 'onceward_backlog_age_seconds{kind="execution", state="blocked"}', values: 900x30}
    alert_rule_test:
      - {alertname: OncewardBlockedLong, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_backlog_age_seconds{kind="execution", state="blocked"}', values: 4000x30}
    alert_rule_test:
      - alertname: OncewardBlockedLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An execution has been blocked for over an hour."
              description: "`onceward status` names the workflow. Resume it, or raise the limit that is below its
                traffic."

  - interval: 1m
    input_series:
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="1.0"}', values: 0+100x30}
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="5.0"}', values: 0+100x30}
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: OncewardRunsLate, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="1.0"}', values: 0x30}
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="5.0"}', values: 0+100x30}
      - {series: 'onceward_dispatch_lag_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: OncewardRunsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Scheduled runs start more than a second late."
              description: "Check commit time and the instances' CPU. Spread schedules that share an instant, or add
                workers."

  - interval: 1m
    input_series:
      - {series: 'onceward_runs_missed_total{reason="paused"}', values: 0+1x30}
      - {series: 'onceward_runs_missed_total{reason="late"}', values: 3x30}
    alert_rule_test:
      - {alertname: OncewardRunsMissed, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_runs_missed_total{reason="late"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: OncewardRunsMissed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, reason: late}
            exp_annotations:
              summary: "Scheduled runs did not happen."
              description: "`onceward events --type run.missed` names the schedule and the range. Backfill what must
                still run."

  - interval: 1m
    input_series:
      - {series: 'onceward_executions_total{status="error", mode="webhook"}', values: 0+1x30}
      - {series: 'onceward_executions_total{status="success", mode="webhook"}', values: 0+99x30}
    alert_rule_test:
      - {alertname: OncewardExecutionsFailing, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      # Neither the errors nor the timeouts would be enough alone.
      - {series: 'onceward_executions_total{status="error", mode="webhook"}', values: 0+8x30}
      - {series: 'onceward_executions_total{status="canceled", mode="webhook"}', values: 0+8x30}
      - {series: onceward_executions_timed_out_total, values: 0+8x30}
      - {series: 'onceward_executions_total{status="success", mode="webhook"}', values: 0+84x30}
    alert_rule_test:
      - alertname: OncewardExecutionsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "More than a tenth of executions fail."
              description: "`onceward executions --status error,timedOut` lists them. Fix the cause, and then run
                `onceward retry`."

  - interval: 1m
    input_series:
      - {series: 'onceward_dead_letters{kind="execution"}', values: 0x30}
    alert_rule_test:
      - {alertname: OncewardDeadLetters, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_dead_letters{kind="execution"}', values: 0x15 1x15}
    alert_rule_test:
      - alertname: OncewardDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, kind: execution}
            exp_annotations:
              summary: "A task crashed five times and is set aside."
              description: "`onceward show ID` gives the cause, often a payload that exhausts memory. Then requeue or
                discard it."

  - interval: 1m
    input_series:
      - {series: 'onceward_takeovers_total{kind="run"}', values: 4x10 0x20}
    alert_rule_test:
      - {alertname: OncewardTakeovers, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_takeovers_total{kind="run"}', values: 0x15 2x15}
    alert_rule_test:
      - alertname: OncewardTakeovers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An instance died or froze, and its tasks were taken over."
              description: "`onceward events --type task.expired` names the owner. Look for an out-of-memory kill, or a
                stop that was cut short."

  - interval: 1m
    input_series:
      - {series: 'onceward_calls_repeated_total', values: 2x30}
    alert_rule_test:
      - {alertname: OncewardCallsRepeated, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_calls_repeated_total', values: 0x15 1x15}
    alert_rule_test:
      - alertname: OncewardCallsRepeated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A call that was in flight at a crash was sent again."
              description: "`onceward events --type call.repeated` lists them. Check the receivers that ignore
                Idempotency-Key."

  - interval: 1m
    input_series:
      - {series: 'onceward_commit_duration_seconds_bucket{le="0.25"}', values: 0+100x30}
      - {series: 'onceward_commit_duration_seconds_bucket{le="1.0"}', values: 0+100x30}
      - {series: 'onceward_commit_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: OncewardCommitsSlow, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_commit_duration_seconds_bucket{le="0.25"}', values: 0x30}
      - {series: 'onceward_commit_duration_seconds_bucket{le="1.0"}', values: 0+100x30}
      - {series: 'onceward_commit_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - alertname: OncewardCommitsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Commits take more than a quarter of a second."
              description: "Check Postgres's disk, its synchronous standbys and the oldest snapshot."

  - interval: 1m
    input_series:
      - {series: 'onceward_oldest_snapshot_age_seconds', values: 600x30}
      - {series: 'onceward_oldest_snapshot_transactions', values: 5000x30}
    alert_rule_test:
      - {alertname: OncewardOldSnapshot, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_oldest_snapshot_age_seconds', values: 0x30}
      - {series: 'onceward_oldest_snapshot_transactions', values: 2000000x30}
    alert_rule_test:
      - alertname: OncewardOldSnapshot
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An open transaction keeps vacuum from removing finished tasks."
              description: "The instances' logs give its pid. End it with pg_terminate_backend, unless it is a backup."

  - interval: 1m
    input_series:
      - {series: 'onceward_clock_skew_seconds', values: 0.5x30}
    alert_rule_test:
      - {alertname: OncewardClockSkew, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_clock_skew_seconds', values: -3x30}
    alert_rule_test:
      - alertname: OncewardClockSkew
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The clocks of Postgres and an instance differ."
              description: "Fix NTP. If every instance alerts, the wrong clock is the database's, which runs follow."

  - interval: 1m
    input_series:
      - {series: 'onceward_slots{kind="execution"}', values: 500x30}
      - {series: 'onceward_slots_in_use{kind="execution"}', values: 400x30}
    alert_rule_test:
      - {alertname: OncewardSlotsFull, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_slots{kind="execution"}', values: 500x30}
      - {series: 'onceward_slots_in_use{kind="execution"}', values: 480x30}
    alert_rule_test:
      - alertname: OncewardSlotsFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: execution}
            exp_annotations:
              summary: "Nearly every slot is in use."
              description: "Add workers, or look for a slow service that holds calls open."

  - interval: 1m
    input_series:
      - {series: 'onceward_budget_capacity{budget="connections"}', values: 2048x30}
      - {series: 'onceward_budget_held{budget="connections", workflow="billing"}', values: _x12 1730x5 stale}
    alert_rule_test:
      - {alertname: OncewardBudgetExhausted, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_budget_capacity{budget="connections"}', values: 2048x30}
      - {series: 'onceward_budget_held{budget="connections", workflow="billing"}', values: 1730x16 stale 1730x12}
    alert_rule_test:
      - alertname: OncewardBudgetExhausted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, budget: connections, workflow: billing}
            exp_annotations:
              summary: "A budget stays exhausted, and this workflow holds the most of it."
              description: "Its further work waits. Look for a slow service or script in it, give it a limit, or add
                instances."

  - interval: 1m
    input_series:
      - {series: 'onceward_pass_failures_total', values: 0x17 1x13}
    alert_rule_test:
      - {alertname: OncewardPassesFailing, eval_time: 20m, exp_alerts: []}
  - interval: 1m
    input_series:
      - {series: 'onceward_pass_failures_total', values: 0+5x30}
    alert_rule_test:
      - alertname: OncewardPassesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A background pass keeps failing."
              description: "The instance's log names it, in the line `a background pass failed`."
