"""Choosing TLS 1.3's cipher suites, for which `ssl` has no method before Python 3.15."""

import _ssl
import ctypes
import ssl
import sys


def choose_suites(context: ssl.SSLContext, names: str) -> None:
    """Raises `OSError`."""
    if sys.version_info >= (3, 15):
        context.set_ciphersuites(names)
        return
    try:
        set_suites = ctypes.CDLL(getattr(_ssl, "__file__", None)).SSL_CTX_set_ciphersuites
    except AttributeError:
        raise OSError("this Python hides its OpenSSL; use 3.15, or remove the setting") from None
    # From 3.11 to 3.14, OpenSSL's context is the first field after the object's header.
    address = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    known = set_suites(address, names.encode("ascii", "replace"))
    if not known or not any(suite["protocol"] == "TLSv1.3" for suite in context.get_ciphers()):
        raise OSError("it names no suite of TLS 1.3, such as TLS_AES_256_GCM_SHA384")
