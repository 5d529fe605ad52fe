"""The Prometheus endpoint."""

from keydbpy.config.setting import integer

METRICS_PORT = integer(
    "metrics-port",
    0,
    "The HTTP port for Prometheus, on the addresses of `bind`. 0 means none.",
    0,
    65535,
    mutable=False,
)
