"""TLS for clients and for replication."""

from keydbpy.config.setting import MAX_PORT, boolean, choice, declare, integer, text

VERSIONS = ("TLSv1.2", "TLSv1.3")


def _parse_protocols(value: str) -> str:
    words = value.lower().split()
    if not set(words) <= {version.lower() for version in VERSIONS}:
        raise ValueError(f"the versions on offer are {' and '.join(VERSIONS)}")
    return " ".join(version for version in VERSIONS if version.lower() in words)


TLS_PORT = integer("tls-port", 0, "The TLS port. 0 means none.", high=MAX_PORT, mutable=False)
TLS_CERT_FILE = text("tls-cert-file", "", "The server's certificate chain, in PEM.")
TLS_KEY_FILE = text("tls-key-file", "", "The certificate's private key, in PEM.")
TLS_KEY_FILE_PASS = text("tls-key-file-pass", "", "The passphrase of `tls-key-file`.", secret=True)
TLS_CLIENT_CERT_FILE = text(
    "tls-client-cert-file", "", "The certificate to show a primary, if not the server's own."
)
TLS_CLIENT_KEY_FILE = text("tls-client-key-file", "", "The client certificate's private key.")
TLS_CLIENT_KEY_FILE_PASS = text(
    "tls-client-key-file-pass", "", "The client key's passphrase.", secret=True
)
TLS_CA_CERT_FILE = text("tls-ca-cert-file", "", "The authorities that vouch for peers, in PEM.")
TLS_CA_CERT_DIR = text(
    "tls-ca-cert-dir", "", "A hashed directory of authorities that vouch for peers."
)
TLS_AUTH_CLIENTS = choice(
    "tls-auth-clients",
    "yes",
    "Whether a client must show a certificate.",
    ("no", "yes", "optional"),
)
TLS_REPLICATION = boolean("tls-replication", False, "Reach the primary over TLS.")
TLS_PROTOCOLS = declare(
    "tls-protocols",
    "",
    "`TLSv1.2`, `TLSv1.3`, or empty for both.",
    _parse_protocols,
    str,
    many_words=True,
)
TLS_CIPHERS = text("tls-ciphers", "", "OpenSSL's cipher list for TLS 1.2.")
TLS_CIPHERSUITES = text(
    "tls-ciphersuites",
    "",
    "The suites for TLS 1.3, with colons between. Before Python 3.15 it needs a Python that loads "
    "OpenSSL as a shared library; any other refuses it once TLS is in use.",
)
TLS_PREFER_SERVER_CIPHERS = boolean(
    "tls-prefer-server-ciphers", False, "Choose a cipher by the server's order, not the client's."
)
TLS_DH_PARAMS_FILE = text("tls-dh-params-file", "", "Diffie-Hellman parameters, in PEM.")
