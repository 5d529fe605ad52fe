"""TLS: contexts from the settings, the handshake, and an encrypted transport."""

import select
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from keydbpy.config.config import Config
from keydbpy.config.setting import Setting
from keydbpy.config.settings import tls
from keydbpy.connections.tls_suites import choose_suites
from keydbpy.connections.transport import Transport
from keydbpy.protocol.replies import to_bytes

HANDSHAKE_SECONDS = 10.0

_VERIFY = {"yes": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "no": ssl.CERT_NONE}
_WOULD_BLOCK = (ssl.SSLWantReadError, ssl.SSLWantWriteError)


class TlsTransport(Transport):
    def __init__(self, sock: ssl.SSLSocket) -> None:
        super().__init__(sock)
        self._tls = sock

    def read(self, size: int) -> bytes | None:
        try:
            return self._tls.recv(size)
        except _WOULD_BLOCK:
            return None

    def write(self, data: bytes | bytearray | memoryview) -> int:
        """What is left must be offered again: OpenSSL may hold the start of it, encrypted."""
        view = memoryview(data)
        sent = 0
        try:
            while sent < len(view):
                sent += self._tls.send(view[sent:])
        except _WOULD_BLOCK:
            pass
        return sent

    def write_pieces(self, pieces: list[bytes | memoryview]) -> int:
        total = 0
        for piece in pieces:
            sent = self.write(piece)
            total += sent
            if sent < len(piece):
                break
        return total

    def has_ended(self) -> bool:
        # The peer's closing alert is unread data, which hides the end from a peek.
        if hasattr(select, "POLLRDHUP"):
            poller = select.poll()
            poller.register(self.fd, select.POLLRDHUP)
            return bool(poller.poll(0))
        return super().has_ended()

    def close(self) -> None:
        try:
            self._tls.unwrap()
        except (OSError, ValueError):
            # Our closing alert has gone if it could. The peer's is not waited for.
            pass
        super().close()


async def shake_hands(sock: ssl.SSLSocket) -> None:
    """Raises `OSError`."""
    with trio.move_on_after(HANDSHAKE_SECONDS):
        while True:
            try:
                sock.do_handshake()
                return
            except ssl.SSLWantReadError:
                wait = trio.lowlevel.wait_readable
            except ssl.SSLWantWriteError:
                wait = trio.lowlevel.wait_writable
            await wait(sock)
    raise TimeoutError("the handshake took too long")


def server_context(config: Config, auth_clients: str = "") -> ssl.SSLContext:
    """Reads the files anew. Raises `ValueError` with the setting at fault."""
    context = _context(config, ssl.PROTOCOL_TLS_SERVER)
    _load_identity(context, config, tls.TLS_CERT_FILE, tls.TLS_KEY_FILE, tls.TLS_KEY_FILE_PASS)
    context.verify_mode = _VERIFY[auth_clients or config[tls.TLS_AUTH_CLIENTS]]
    if context.verify_mode != ssl.CERT_NONE:
        _load_authorities(context, config)
    if not config[tls.TLS_PREFER_SERVER_CIPHERS]:
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE
    if config[tls.TLS_DH_PARAMS_FILE]:
        with _blaming(tls.TLS_DH_PARAMS_FILE):
            context.load_dh_params(config[tls.TLS_DH_PARAMS_FILE])
    return context


def client_context(config: Config) -> ssl.SSLContext:
    """For reaching another server. As in Redis, its certificate is checked but its name is not."""
    context = _context(config, ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    _load_authorities(context, config)
    if config[tls.TLS_CLIENT_CERT_FILE]:
        key, passphrase = tls.TLS_CLIENT_KEY_FILE, tls.TLS_CLIENT_KEY_FILE_PASS
        _load_identity(context, config, tls.TLS_CLIENT_CERT_FILE, key, passphrase)
    elif config[tls.TLS_CERT_FILE]:
        _load_identity(context, config, tls.TLS_CERT_FILE, tls.TLS_KEY_FILE, tls.TLS_KEY_FILE_PASS)
    return context


def _context(config: Config, side: int) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.options |= ssl.OP_NO_RENEGOTIATION
    versions = config[tls.TLS_PROTOCOLS].split() or tls.VERSIONS
    context.minimum_version = ssl.TLSVersion[versions[0].replace(".", "_")]
    context.maximum_version = ssl.TLSVersion[versions[-1].replace(".", "_")]
    if config[tls.TLS_CIPHERS]:
        with _blaming(tls.TLS_CIPHERS):
            context.set_ciphers(config[tls.TLS_CIPHERS])
    if config[tls.TLS_CIPHERSUITES]:
        with _blaming(tls.TLS_CIPHERSUITES):
            choose_suites(context, config[tls.TLS_CIPHERSUITES])
    return context


def _load_identity(
    context: ssl.SSLContext,
    config: Config,
    certificate: Setting[str],
    key: Setting[str],
    passphrase: Setting[str],
) -> None:
    if not config[certificate] or not config[key]:
        raise ValueError(f"TLS needs {certificate.name} and {key.name}")
    with _blaming(certificate, key):
        # Even an empty passphrase is given, or OpenSSL would ask for one at the terminal.
        context.load_cert_chain(config[certificate], config[key], to_bytes(config[passphrase]))


def _load_authorities(context: ssl.SSLContext, config: Config) -> None:
    file, directory = config[tls.TLS_CA_CERT_FILE], config[tls.TLS_CA_CERT_DIR]
    if not file and not directory:
        raise ValueError("checking a peer's certificate needs tls-ca-cert-file or tls-ca-cert-dir")
    with _blaming(tls.TLS_CA_CERT_FILE if file else tls.TLS_CA_CERT_DIR):
        context.load_verify_locations(file or None, directory or None)


@contextmanager
def _blaming(*settings: Setting[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        if isinstance(error, ssl.SSLError) and "PEM lib" in str(error):
            reason = "not in PEM format, or the passphrase is wrong"
        names = " and ".join(setting.name for setting in settings)
        raise ValueError(f"cannot use {names}: {reason}") from None
