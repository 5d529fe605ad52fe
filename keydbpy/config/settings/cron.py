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
CRON_DEAD_LETTERS = integer(
    "cron-dead-letters",
    10_000,
    "How many one-shots that failed are kept for `JOB REVIVE`. The oldest go first.",
    high=1_000_000,
)
CRON_UNTAKEN_AFTER = integer(
    "cron-untaken-after",
    60_000,
    "Milliseconds that a task's run may wait for a taker before its job shows as failing.",
    low=1,
    high=2**53,
)
