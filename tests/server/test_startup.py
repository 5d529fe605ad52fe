import os
import signal
import socket
import subprocess

import pytest

from keydbpy import __version__
from tests.support.servers import KEYDBPY, WAIT_SECONDS, Server, wait_for


def run(command_line):
    return subprocess.run(command_line, capture_output=True, text=True, timeout=WAIT_SECONDS)


def failure_of(server):
    """The one line that a failed start prints."""
    result = run(server.command_line())
    assert result.returncode == 1
    assert "Traceback" not in result.stdout
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--nonsense", "1"], "the flag '--nonsense': unknown setting"),
        (["--server-threads", "0"], "between 1 and 64"),
        (["--dir", "/dev/null/data"], "cannot write to the directory '/dev/null/data'"),
        (["--logfile", "no/such/log"], "cannot open the log"),
        (["--port", "0"], "nothing to listen on"),
        (["--aclfile", "missing.acl"], "cannot read 'missing.acl'"),
        (["--user", "a", "+nonsense"], 'bad ACL rule "+nonsense"'),
        (["--rename-command", "get", "set"], "the new name is taken"),
        (["--tls-port", "1"], "TLS needs tls-cert-file"),
        (["--daemonize", "yes", "--port", "0"], "nothing to listen on"),
    ],
)
def test_a_failed_start_prints_one_line(tmp_path, flags, message):
    assert message in failure_of(Server(tmp_path, *flags))


def test_a_read_only_directory_stops_the_start(tmp_path):
    closed = tmp_path / "closed"
    closed.mkdir(0o555)
    # Modes do not bind root, but no one can make a file in /sys.
    directory = "/sys" if os.geteuid() == 0 else closed
    assert "cannot write to the directory" in failure_of(Server(tmp_path, "--dir", directory))


def test_a_second_server_gets_neither_the_port_nor_the_directory(server, tmp_path):
    assert "Address already in use" in failure_of(Server(tmp_path, port=server.port))
    assert "another server is using the directory" in failure_of(Server(server.directory))
    assert server.client().ping()


def test_help_and_version_start_nothing():
    assert run([*KEYDBPY, "--version"]).stdout == f"keydbpy-server {__version__}\n"
    usage = run([*KEYDBPY, "--help"])
    assert usage.returncode == 0
    assert "  --appendfsync everysec\n" in usage.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_tidies_up_and_exits_cleanly(start_server, number):
    server = start_server("--pidfile", "pid", "--unixsocket", "sock", "--appendfsync", "no")
    assert (server.directory / "pid").read_text() == f"{server.process.pid}\n"
    server.client().set("k", "v")
    server.process.send_signal(number)
    assert server.process.wait(WAIT_SECONDS) == 0
    assert not {"pid", "sock"} & set(os.listdir(server.directory))
    assert server.start().client().get("k") == b"v"


def test_the_log_can_be_rotated_and_a_hang_up_is_ignored(start_server):
    server = start_server("--logfile", "log")
    path, r = server.directory / "log", server.client()
    path.rename(server.directory / "log.1")
    path.mkdir()
    assert r.save()
    path.rmdir()
    server.process.send_signal(signal.SIGHUP)
    assert server.stop() == 0
    assert "Received SIGTERM" in path.read_text()


def test_a_pid_file_that_cannot_be_removed_does_not_spoil_the_exit(start_server):
    server = start_server("--pidfile", "pid")
    (server.directory / "pid").unlink()
    (server.directory / "pid").mkdir()
    assert server.stop() == 0
    assert "Cannot remove the pid file" in server.log()


def test_a_setting_with_no_effect_gets_one_line_in_the_log(start_server):
    server = start_server("--hz", "50", "--hz", "60", "--pidfile", "no/such/pid")
    assert server.log().count("hz has no effect here") == 1
    assert "Cannot write the pid file" in server.log()


def test_a_daemon_is_serving_by_the_time_its_command_returns(tmp_path):
    server = Server(tmp_path, "--daemonize", "yes", "--pidfile", "pid", "--logfile", "log")
    assert run(server.command_line()).returncode == 0
    pid = int((tmp_path / "pid").read_text())
    try:
        assert server.client().info("server")["process_id"] == pid
        assert os.getsid(pid) == pid
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not (tmp_path / "pid").exists(), "the daemon to stop")


def test_systemd_hears_when_the_server_is_ready_and_when_it_stops(
    start_server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "../notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        manager.settimeout(WAIT_SECONDS)
        server = start_server("--supervised", "auto", "--daemonize", "yes", wait=False)
        assert manager.recv(100).startswith(b"READY=1\n")
        assert server.client().ping()
        assert server.stop() == 0
        assert manager.recv(100) == b"STOPPING=1\n"
