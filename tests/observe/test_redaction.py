import pytest

from keydbpy import commands
from keydbpy.config.config import Config
from keydbpy.engine.catalog import Catalog
from keydbpy.observe.redaction import redacted


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("AUTH pw", "AUTH *"),
        ("hello 3 auth me pw setname n", "hello 3 auth * * setname n"),
        ("ACL SETUSER me on >pw", "ACL SETUSER * * *"),
        (
            "CONFIG SET port 1 RequirePass pw masterauth pw",
            "CONFIG SET port 1 RequirePass * masterauth *",
        ),
        ("CONFIG SET requirepas pw", "CONFIG SET requirepas *"),
        ("CONFIG SET port requirepass pw", "CONFIG SET port * *"),
        ("MIGRATE h 1 k 0 5 AUTH pw COPY", "MIGRATE h 1 k 0 5 AUTH * COPY"),
        ("MIGRATE h 1 auth 0 5 AUTH2 me pw", "MIGRATE h 1 auth 0 5 AUTH2 * *"),
        ("SET auth pw", "SET auth pw"),
    ],
)
def test_passwords_are_redacted(request_, expected):
    commands.declare_all()
    Config()
    args = request_.encode().split()
    shown = b" ".join(redacted(Catalog().find(args), args)).decode()
    assert shown.replace("(redacted)", "*") == expected
