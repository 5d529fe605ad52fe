# Example Prometheus alerts for a server that runs with --metrics-port. See monitoring.md.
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

      - alert: KeydbpyJobsHeldByClock
        expr: keydbpy_jobs{state="held"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} job(s) on {{ $labels.instance }} wait for a clock that has gone back"
          description: "Once the clock is right, JOB REWIND puts them back on schedule."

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
