"""Where the server is, from a URL or from flags like redis-cli's."""

import os
import ssl
from argparse import ArgumentParser, Namespace
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from keydbpy.cli.failures import CliError, Exit

SCHEMES = ("redis://", "rediss://", "unix://")
_CONNECT_SECONDS = 10
# Twice the time that a job may take by default.
_REPLY_SECONDS = 120
_PLAIN_OPTIONS = ("host", "port", "db", "username", "password")
_TLS_PATHS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")
_TLS_OPTIONS = (*_TLS_PATHS, "ssl_check_hostname", "ssl_cert_reqs")
# By what OpenSSL says. The first that fits is given.
_TLS_ADVICE = {
    "mismatch": "--any-hostname accepts it, as redis-cli does",
    "CERTIFICATE_VERIFY_FAILED": "--cacert names the authority to trust; --insecure checks nothing",
    "CERTIFICATE_REQUIRED": "the server wants --cert and --key",
}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("connection").add_argument
    add("-u", "--url", help="redis://[user:password@]host[:port][/db], or rediss:// for TLS")
    add("-h", "--host", help="default: 127.0.0.1")
    add("-p", "--port", type=int, help="default: 6379")
    add("-n", "--db", type=int, help="the database's number")
    add("-a", "--password", help="default: $REDISCLI_AUTH")
    add("--user", dest="username", metavar="NAME", help="an ACL user")
    add("--tls", action="store_true", help="connect over TLS")
    add("--cacert", dest="ssl_ca_certs", metavar="FILE", help="the authority to trust")
    add("--cacertdir", dest="ssl_ca_path", metavar="DIR", help="a hashed directory of authorities")
    add(
        "--any-hostname", dest="ssl_check_hostname", action="store_false",
        help="check the server's certificate, but not the name in it",
    )  # fmt: skip
    add(
        "--insecure", dest="ssl_cert_reqs", action="store_const", const="none",
        help="do not check the server's certificate",
    )  # fmt: skip
    add("--cert", dest="ssl_certfile", metavar="FILE", help="a client certificate")
    add("--key", dest="ssl_keyfile", metavar="FILE", help="that certificate's private key")


def connect(options: Namespace) -> redis.Redis:
    """Nothing is ever sent twice, so no job can be run twice."""
    pool = redis.ConnectionPool(**settings_from(options))
    try:
        pool.release(pool.get_connection())
    except (TypeError, ValueError) as error:
        raise CliError(f"cannot connect with these options: {error}") from None
    except redis.ConnectionError as error:
        for symptom, advice in _TLS_ADVICE.items():
            if symptom in str(error):
                raise CliError(f"{error} ({advice})", Exit.UNREACHABLE) from None
        raise
    return redis.Redis.from_pool(pool)


def settings_from(options: Namespace) -> dict[str, Any]:
    """The arguments of a connection pool. Flags override the URL."""
    given = vars(options)
    settings: dict[str, Any] = _read_url(given["url"]) if "url" in given else {"host": "127.0.0.1"}
    settings |= {name: given[name] for name in _PLAIN_OPTIONS + _TLS_OPTIONS if name in given}
    settings.setdefault("password", os.environ.get("REDISCLI_AUTH"))
    if "tls" in given:
        settings["connection_class"] = redis.SSLConnection
    if settings.get("connection_class") is redis.SSLConnection:
        # From Python 3.13 on, this refuses an authority made by a plain `openssl req -x509`.
        settings["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
    _check(settings)
    if settings.get("ssl_cert_reqs") == "none":
        settings["ssl_check_hostname"] = False
    return {
        "socket_connect_timeout": _CONNECT_SECONDS,
        "socket_timeout": _REPLY_SECONDS,
        **settings,
        "protocol": 2,
        "decode_responses": False,
        "retry": Retry(NoBackoff(), 0),
    }


def _read_url(url: str) -> dict[str, Any]:
    """Its errors do not quote the URL, which may hold a password."""
    try:
        settings: dict[str, Any] = dict(parse_url(url))  # type: ignore[no-untyped-call]
    except ValueError:
        raise CliError("a URL is redis://[user:password@]host[:port][/db], or rediss://") from None
    if "path" not in settings and "db" not in settings and urlsplit(url).path.strip("/"):
        raise CliError("the URL's path must be a database's number")
    return settings


def _check(settings: dict[str, Any]) -> None:
    if not 0 < settings.get("port", 1) < 2**16:
        raise CliError("the port must be from 1 to 65535")
    uses_tls = settings.get("connection_class") is redis.SSLConnection
    if not uses_tls and any(name in settings for name in _TLS_OPTIONS):
        raise CliError("the flags for certificates need --tls or a rediss:// URL")
    for path in filter(None, map(settings.get, _TLS_PATHS)):
        if not os.path.exists(path):
            raise CliError(f"{path}: no such file")
