"""Features of other servers that this one lacks.

Going on without one would lose data or access control, so asking for it stops the start.
"""

from keydbpy.config.setting import declare


def _absent(name: str, off: str, reason: str) -> None:
    def parse(value: str) -> str:
        if value.lower() != off:
            raise ValueError(reason)
        return off

    about = f"Only {f'`{off}`' if off else 'empty'}: {reason}."
    declare(name, off, about, parse, str, mutable=False, many_words=True)


_absent(
    "active-replica", "no", "there is no active replication, so a replica's writes would be lost"
)
_absent("multi-master", "no", "a replica follows one primary only")
_absent("storage-provider", "", "there is no flash storage, so the data there would be missing")
_absent("db-s3-object", "", "snapshots go to the data directory only")
_absent("tls-allowlist", "", "clients are not filtered by the names in their certificates")
_absent("tls-auth-clients-user", "off", "a certificate does not log its client in")
_absent("unixsocketgroup", "", "the Unix socket belongs to the server's own group")
_absent("rdma-port", "0", "there is no RDMA")
