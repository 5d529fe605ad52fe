"""The Prometheus endpoint."""

from keydbpy.config.setting import MAX_PORT, integer

METRICS_PORT = integer(
    "metrics-port",
    0,
    "The HTTP port for Prometheus, on the addresses of `bind`. 0 means none.",
    high=MAX_PORT,
    mutable=False,
)
METRICS_JOBS = integer(
    "metrics-jobs",
    1000,
    "How many jobs, and how many queues, have series of their own. With 0 the port shows no names.",
    high=100_000,
    mutable=False,
)
