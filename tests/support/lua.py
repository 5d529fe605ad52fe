"""Shared by the tests of scripting."""

import hiredis

ENDED = b"$7\r\n~ended~\r\n"


def raw(connection, *args):
    """The bytes of a command's reply."""
    connection.sendall(hiredis.pack_command(args) + b"ECHO ~ended~\r\n")
    data = b""
    while not data.endswith(ENDED):
        received = connection.recv(2**20)
        assert received, "the server closed the connection"
        data += received
    return data.removesuffix(ENDED)


def library(name, body, flags=""):
    """A library of one function, both called `name`."""
    return (
        f"#!lua name={name}\nredis.register_function{{function_name='{name}', flags={{{flags}}},"
        f" callback=function(KEYS, ARGV) {body} end}}"
    )
