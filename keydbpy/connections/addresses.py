"""How a client's address is spelled, and whether it is on this machine."""

from keydbpy.engine.client import Client

_LOCAL_PREFIXES = ("127.", "[::1]:", "[::ffff:127.", "/")


def spell(host: str, port: int) -> str:
    """A Unix socket is its absolute path with port 0."""
    return f"[{host}]:{port}" if ":" in host and not host.startswith("/") else f"{host}:{port}"


def is_local(client: Client) -> bool:
    """Whether it came over loopback or a Unix socket."""
    return client.address.startswith(_LOCAL_PREFIXES)
