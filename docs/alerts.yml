# Example Prometheus alerts for a server that runs with --metrics-port. See monitoring.md.
# `promtool test rules docs/alerts-test.yml` tests them.
groups:
  - name: keydbpy
    rules:
      - alert: KeydbpyJobFailing
        # Replicas hold the same jobs, so only the primary is asked.
        expr: keydbpy_jobs{state="failing"} > 0 and ignoring(state) keydbpy_primary == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} job(s) on {{ $labels.instance }} failed their latest run"
          description: "`keydbpy jobs --state failing` names them."

      - alert: KeydbpyJobNotSucceeding
        # A day and some slack. The second line spares a job that has had no slot since.
        expr: |
          time() - keydbpy_named_job_last_success_timestamp_seconds > 26 * 3600
            and time() - keydbpy_named_job_owed_since_timestamp_seconds > 2 * 3600
            and keydbpy_named_job_paused == 0
            and ignoring(db, name) keydbpy_primary == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} has not succeeded for {{ $value | humanizeDuration }}"

      - alert: KeydbpyJobPausedAfterFailing
        # A paused job does not count as failing.
        expr: |
          keydbpy_named_job_failures_in_a_row > 0
            and keydbpy_named_job_paused == 1
            and ignoring(db, name) keydbpy_primary == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is paused after {{ $value }} failure(s) in a row"

      - alert: KeydbpyTasksUntaken
        expr: keydbpy_queue_wait_seconds > 300 and ignoring(db, queue) keydbpy_primary == 1
        labels:
          severity: critical
        annotations:
          summary: "No one takes the runs of the queue {{ $labels.queue }}"

      - alert: KeydbpyTaskLeasesLost
        expr: increase(keydbpy_task_leases_lost_total[15m]) > 2
        labels:
          severity: warning
        annotations:
          summary: "Runners of {{ $labels.instance }} keep dying or stalling"

      - alert: KeydbpyDeadLetters
        expr: keydbpy_dead_letters > 0 and keydbpy_primary == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} one-shot(s) on {{ $labels.instance }} have failed for good"
          description: "JOB DEAD names them, and JOB REVIVE or JOB FORGET clears one."

      - alert: KeydbpyJobsUnwatched
        expr: keydbpy_named_job_room == 0 and on(instance) keydbpy_named_job_paused
        labels:
          severity: warning
        annotations:
          summary: "Further jobs on {{ $labels.instance }} get no series: raise metrics-jobs"

      - alert: KeydbpyJobsHeldByClock
        expr: keydbpy_jobs{state="held"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} job(s) on {{ $labels.instance }} wait for a clock that has gone back"
          description: "Once the clock is right, JOB REWIND puts them back on schedule."

      - alert: KeydbpyJobsHeldByResharding
        expr: keydbpy_hash_slot_hold_seconds > 300 and keydbpy_primary == 1
        labels:
          severity: critical
        annotations:
          summary: "Jobs on {{ $labels.instance }} wait for a hash slot's move to end"
          description: "If the move was abandoned, redis-cli --cluster fix ends it."

      - alert: KeydbpyJobsLate
        expr: histogram_quantile(0.99, rate(keydbpy_job_lateness_seconds_bucket[10m])) > 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Jobs on {{ $labels.instance }} start over a second late"
          description: "`keydbpy top` and SLOWLOG GET show what holds them up."

      - alert: KeydbpyJobSlotsMissed
        expr: increase(keydbpy_job_missed_slots_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Slots passed without a run on {{ $labels.instance }}"

      - alert: KeydbpySchedulerHeld
        # A job that never starts has no lateness to measure.
        expr: keydbpy_scheduler_running == 0 and keydbpy_primary == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is a primary but runs no jobs"
          description: "cron_status in INFO cron gives the reason."

      - alert: KeydbpyCannotPersist
        expr: keydbpy_aof_ok == 0 or keydbpy_snapshot_ok == 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot write to its disk"
