"""The scheduler."""

from keydbpy.config.setting import boolean, choice, integer

CRON_ENABLED = boolean("cron-enabled", True, "Run jobs. With no, all are held where they are.")
CRON_JOB_TIMEOUT = integer(
    "cron-job-timeout",
    60_000,
    "Milliseconds after which a job's run ends as a script error. 0 means never.",
    high=2**53,
)
CRON_IMPORT = choice(
    "cron-import",
    "auto",
    "What becomes of the jobs in KeyDB's files. With `auto` they repeat, but one with a delay "
    "under a second runs once and is then paused.",
    ("auto", "repeat", "paused"),
)
