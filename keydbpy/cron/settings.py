"""The scheduler's settings, kept where each run can read them cheaply."""

from keydbpy.config.config import Config
from keydbpy.config.settings.cron import CRON_ENABLED, CRON_JOB_TIMEOUT, CRON_UNTAKEN_AFTER


class CronSettings:
    def __init__(self, config: Config) -> None:
        self.enabled = True
        self.job_timeout = 0
        self.untaken_after = 0
        config.watch(CRON_ENABLED, lambda enabled: setattr(self, "enabled", enabled))
        config.watch(CRON_JOB_TIMEOUT, lambda timeout: setattr(self, "job_timeout", timeout))
        config.watch(CRON_UNTAKEN_AFTER, lambda after: setattr(self, "untaken_after", after))
