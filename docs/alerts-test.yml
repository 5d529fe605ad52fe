# Run with: promtool test rules docs/alerts-test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: a job that has not succeeded for a day
    interval: 5m
    input_series:
      - {series: 'keydbpy_primary{instance="a"}', values: 1+0x330}
      - {series: 'keydbpy_named_job_last_success_timestamp_seconds{instance="a",db="0",name="nightly"}', values: 0+0x330}
      - {series: 'keydbpy_named_job_owed_since_timestamp_seconds{instance="a",db="0",name="nightly"}', values: 86400+0x330}
      - {series: 'keydbpy_named_job_paused{instance="a",db="0",name="nightly"}', values: 0+0x330}
      # A weekly job owes nothing yet.
      - {series: 'keydbpy_named_job_last_success_timestamp_seconds{instance="a",db="0",name="weekly"}', values: 0+0x330}
      - {series: 'keydbpy_named_job_owed_since_timestamp_seconds{instance="a",db="0",name="weekly"}', values: 604800+0x330}
      - {series: 'keydbpy_named_job_paused{instance="a",db="0",name="weekly"}', values: 0+0x330}
      # A replica holds the same job, and stays quiet.
      - {series: 'keydbpy_primary{instance="b"}', values: 0+0x330}
      - {series: 'keydbpy_named_job_last_success_timestamp_seconds{instance="b",db="0",name="nightly"}', values: 0+0x330}
      - {series: 'keydbpy_named_job_owed_since_timestamp_seconds{instance="b",db="0",name="nightly"}', values: 86400+0x330}
      - {series: 'keydbpy_named_job_paused{instance="b",db="0",name="nightly"}', values: 0+0x330}
    alert_rule_test:
      - {eval_time: 25h, alertname: KeydbpyJobNotSucceeding}
      - eval_time: 27h
        alertname: KeydbpyJobNotSucceeding
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, db: "0", name: nightly}
            exp_annotations: {summary: nightly has not succeeded for 1d 3h 0m 0s}

  - name: all is well for ten minutes, and then everything goes wrong
    interval: 5m
    input_series:
      - {series: 'keydbpy_primary{instance="a"}', values: 1+0x6}
      - {series: 'keydbpy_jobs{instance="a",state="failing"}', values: 0 0 0 2+0x3}
      - {series: 'keydbpy_hash_slot_hold_seconds{instance="a"}', values: 0 0 0 300+300x3}
      - {series: 'keydbpy_jobs{instance="a",state="held"}', values: 0 0 0 1+0x3}
      - {series: 'keydbpy_named_job_paused{instance="a",db="0",name="sync"}', values: 0 0 0 1+0x3}
      - {series: 'keydbpy_named_job_failures_in_a_row{instance="a",db="0",name="sync"}', values: 0 1 2 3+0x3}
      - {series: 'keydbpy_named_job_room{instance="a"}', values: 1 1 1 0+0x3}
      - {series: 'keydbpy_queue_wait_seconds{instance="a",db="0",queue="mail"}', values: 0 0 0 300+300x3}
      - {series: 'keydbpy_task_leases_lost_total{instance="a"}', values: 0 0 0 2+2x3}
      - {series: 'keydbpy_dead_letters{instance="a"}', values: 0 0 0 4+0x3}
      - {series: 'keydbpy_job_missed_slots_total{instance="a"}', values: 0 0 0 1+1x3}
      - {series: 'keydbpy_job_lateness_seconds_bucket{instance="a",le="1.0"}', values: 0 10 20+0x4}
      - {series: 'keydbpy_job_lateness_seconds_bucket{instance="a",le="10.0"}', values: 0+10x6}
      - {series: 'keydbpy_job_lateness_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x6}
      - {series: 'keydbpy_scheduler_running{instance="a"}', values: 1 1 1 0+0x3}
      - {series: 'keydbpy_aof_ok{instance="a"}', values: 1 1 1 0+0x3}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m}
    alert_rule_test:
      - eval_time: 30m
        alertname: KeydbpyJobFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: failing}
            exp_annotations:
              summary: "2 job(s) on a failed their latest run"
              description: "`keydbpy jobs --state failing` names them."
      - eval_time: 30m
        alertname: KeydbpyJobPausedAfterFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, db: "0", name: sync}
            exp_annotations:
              summary: "sync is paused after 3 failure(s) in a row"
      - eval_time: 30m
        alertname: KeydbpyTasksUntaken
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, db: "0", queue: mail}
            exp_annotations:
              summary: "No one takes the runs of the queue mail"
      - eval_time: 30m
        alertname: KeydbpyTaskLeasesLost
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Runners of a keep dying or stalling"
      - eval_time: 30m
        alertname: KeydbpyDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "4 one-shot(s) on a have failed for good"
              description: "JOB DEAD names them, and JOB REVIVE or JOB FORGET clears one."
      - eval_time: 30m
        alertname: KeydbpyJobsUnwatched
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Further jobs on a get no series: raise metrics-jobs"
      - eval_time: 30m
        alertname: KeydbpyJobsHeldByClock
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, state: held}
            exp_annotations:
              summary: "1 job(s) on a wait for a clock that has gone back"
              description: "Once the clock is right, JOB REWIND puts them back on schedule."
      - eval_time: 30m
        alertname: KeydbpyJobsHeldByResharding
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "Jobs on a wait for a hash slot's move to end"
              description: "If the move was abandoned, redis-cli --cluster fix ends it."
      - eval_time: 30m
        alertname: KeydbpyJobsLate
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Jobs on a start over a second late"
              description: "`keydbpy top` and SLOWLOG GET show what holds them up."
      - eval_time: 30m
        alertname: KeydbpyJobSlotsMissed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: "Slots passed without a run on a"
      - eval_time: 30m
        alertname: KeydbpySchedulerHeld
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a is a primary but runs no jobs"
              description: "cron_status in INFO cron gives the reason."
      - eval_time: 30m
        alertname: KeydbpyCannotPersist
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "a cannot write to its disk"
