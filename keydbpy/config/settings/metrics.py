"""The Prometheus endpoint."""

from keydbpy.config.setting import MAX_PORT, integer

METRICS_PORT = integer(
    "metrics-port",
    0,
    "The HTTP port for Prometheus, on the addresses of `bind`. 0 means none.",
    high=MAX_PORT,
    mutable=False,
)
