import subprocess
import sys

import pytest

from keydbpy.config.config import Config
from keydbpy.config.files import ConfigError
from keydbpy.config.inert import INERT
from keydbpy.config.loading import load_arguments
from keydbpy.config.setting import DECLARED

CLEAN = b"""\
# A comment with an 'open quote
maxmemory 2mb
requirepass "a \\"b\\"\\x21"
save 900 1
save 60 100
client-output-buffer-limit normal 1k 0 0
client-output-buffer-limit replica 1gb 1mb 5
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *flags):
        path = tmp_path / "main.conf"
        path.write_bytes(text)
        config = Config()
        load_arguments(config, [str(path), *flags])
        return {name: config.rendered(setting) for name, setting in config.settings.items()}

    return load


def test_a_file_has_quotes_units_and_lines_that_add_up(load):
    values = load(CLEAN)
    assert values["maxmemory"] == "2097152"
    assert values["requirepass"] == 'a "b"!'
    assert values["save"] == "900 1 60 100"
    assert values["client-output-buffer-limit"] == (
        "normal 1000 0 0 slave 1073741824 1048576 5 pubsub 33554432 8388608 60"
    )


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \t\n\n  "),
        CLEAN.replace(b"maxmemory 2mb", b"MaxMemory\t2MB").replace(b"replica", b"REPLICA"),
        b"\xef\xbb\xbf" + CLEAN,
        b"# caf\xe9\n" + CLEAN.rstrip(),
        CLEAN.decode().encode("utf-16"),
    ],
    ids=["crlf", "cr", "spaces", "case", "bom", "latin-1", "utf-16"],
)
def test_a_file_works_however_it_was_saved(load, saved):
    assert load(saved) == load(CLEAN)


def test_flags_override_the_file_in_each_of_their_spellings(load):
    values = load(CLEAN, "--maxmemory=1k", "--save", "", "--timeout 7", "--bind", "::1", "-::2")
    wanted = {"maxmemory": "1000", "save": "", "timeout": "7", "bind": "::1 -::2"}
    assert wanted.items() <= values.items()


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        (['--save ""'], "save", ""),
        (["--save ''", "--port 1"], "save", ""),
        (["--save", '""'], "save", ""),
        (["--save", "--port", "1"], "save", ""),
        (["--save=", "--save 60 1", "--save", "5 2"], "save", "60 1 5 2"),
        (['--requirepass "a \\"b\\x21"'], "requirepass", 'a "b!'),
        (["--requirepass\t'a b' "], "requirepass", "a b"),
        (["--requirepass it's me"], "requirepass", "it's me"),
        (["--requirepass", '"kept"'], "requirepass", '"kept"'),
        (['--requirepass="kept"'], "requirepass", '"kept"'),
        (["--requirepass", "--dashes"], "requirepass", "--dashes"),
        (["--requirepass", "-"], "requirepass", "-"),
        (['--notify-keyspace-events ""'], "notify-keyspace-events", ""),
        (["--bind 127.0.0.1", "::1"], "bind", "127.0.0.1 ::1"),
    ],
)
def test_a_flag_is_read_as_redis_reads_it(load, flags, name, value):
    assert load(CLEAN, *flags)[name] == value


@pytest.mark.parametrize("name", ["commandlog-request-larger-than", "commandlog-reply-larger-than"])
def test_the_sizes_of_the_command_logs_take_a_unit_or_minus_one(load, name):
    sizes = [load(CLEAN, f"--{name}", size)[name] for size in ("2mb", "-1")]
    assert sizes == ["2097152", "-1"]


def test_a_flag_with_an_open_quote_is_refused_without_showing_its_value(load):
    with pytest.raises(ConfigError, match="'--requirepass': a quote is not closed") as raised:
        load(b"", '--requirepass "hunter2')
    assert "hunter2" not in str(raised.value)


def test_lines_that_are_not_settings_may_be_flags_in_one_argument():
    config = Config()
    load_arguments(config, ['--rename-command FLUSHALL ""', "--user a on '>b c'", "--user", "d on"])
    words = [line.words for line in config.rename_lines + config.user_lines]
    assert words == [[b"FLUSHALL", b""], [b"a", b"on", b">b c"], [b"d", b"on"]]


@pytest.mark.parametrize("arguments", ["- --port 3", "main.conf --port 3 -"])
def test_a_dash_reads_standard_input_after_the_file_and_before_the_flags(tmp_path, arguments):
    (tmp_path / "main.conf").write_text("timeout 1")
    program = f"""if True:
        from keydbpy.config.loading import Config, load_arguments
        load_arguments(config := Config(), {arguments.split()})
        print(*(config[config.settings[name]] for name in ("timeout", "port")))"""
    done = subprocess.run(
        [sys.executable, "-c", program], input=b"\xef\xbb\xbftimeout 2\r\nport 2", cwd=tmp_path,
        stdout=subprocess.PIPE,
    )  # fmt: skip
    assert done.stdout == b"2 3\n"


def test_includes_are_read_in_place_and_in_order_of_name(load, tmp_path):
    (tmp_path / "a.inc").write_text("timeout 1\nmaxclients 1\nport 1")
    (tmp_path / "b.inc").write_text("timeout 2")
    values = load(b"maxclients 9\ninclude *.inc\ninclude none/*.conf\nport 3")
    assert (values["timeout"], values["maxclients"], values["port"]) == ("2", "1", "3")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"prot 1", "unknown setting 'prot'"),
        (b"port", "port takes one value"),
        (b"port 70000", "between 0 and 65535"),
        (b'requirepass "hunter2', "a quote is not closed"),
        (b"requirepass hunter2 more", "takes one value"),
        (b"requirepass=hunter2", "followed by '=' in place of a space"),
        ("user\xa0app\xa0>hunter2".encode(), "xa0' in place of a space"),
        (b"hz fast", "couldn't be parsed"),
        (b"include missing.conf", "No such file"),
        (b"include main.conf", "is there a loop"),
        (b"active-replica yes", "writes would be lost"),
        (b"loadmodule", "takes a path"),
        (b"bf.capacity 1", "no loaded module has it"),
        (b"storage-provider flash /x", "flash"),
        (b"tls-allowlist a b", "not filtered"),
        (b"tls-auth-clients-user CN", "does not log its client in"),
        (b"sentinel monitor a b 1 2", "no Sentinel mode"),
        (b"unixsocketgroup web", "the server's own group"),
    ],
)
def test_a_mistake_names_its_file_its_line_and_its_cause(load, line, reason):
    with pytest.raises(ConfigError, match=rf"main\.conf', line 3: .*{reason}") as raised:
        load(b"# first\ncluster-enabled no\n" + line)
    assert "hunter2" not in str(raised.value)


def test_valkey_s_and_keydb_s_own_settings_are_understood(load):
    values = load(
        b"commandlog-execution-slower-than 5\ncommandlog-reply-larger-than -1\n"
        b"lua-replicate-commands no\nrepl-backlog-disk-reserve 1gb\nimport-mode no\n"
    )
    assert values["slowlog-log-slower-than"] == "5"
    assert values["repl-backlog-disk-reserve"] == "1073741824"


@pytest.mark.parametrize("saved", ["port 1".encode("utf-16-le"), "port 1".encode("utf-16")[:-1]])
def test_utf16_that_is_unmarked_or_cut_short_is_refused_as_such(load, saved):
    with pytest.raises(ConfigError, match="UTF-16"):
        load(saved)


def test_every_default_reads_back_as_itself():
    config = Config()
    for setting in config.settings.values():
        assert config.parsed(setting, setting.render(setting.default)) == setting.default


def test_no_setting_is_both_declared_and_listed_as_having_no_effect():
    Config()
    assert not DECLARED.keys() & {setting.name for setting in INERT}
