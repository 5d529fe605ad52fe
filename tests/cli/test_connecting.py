import subprocess
import sys

import pytest
import trustme

from tests.support.servers import free_port


def test_a_url_or_flags_choose_the_server_and_database(run, server):
    server.client(db=3).execute_command("KEYDB.CRON", "j", "REPEAT", 3_600_000, "return 1")
    url = f"redis://127.0.0.1:{server.port}"
    for words in (
        (f"{url}/3", "jobs"),
        ("jobs", "-u", f"{url}/1", "-n", 3),
        ("-h", "127.0.0.1", "jobs", "-p", server.port, "-n", 3),
    ):
        assert [job["name"] for job in run(*words, "--json").json()] == ["j"]
    assert run(url, "jobs").out == "No jobs.\n"


def test_tls_checks_the_server_and_a_password_is_never_printed(run, start_server, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("own.pem")
    port = free_port()
    start_server(
        "--tls-port", port, "--tls-cert-file", "../own.pem", "--tls-key-file", "../own.pem",
        "--tls-ca-cert-file", "../ca.pem", "--requirepass", "p@ss", "--server-threads", 1,
    )  # fmt: skip
    certificates = ("--cacert", "ca.pem", "--cert", "own.pem", "--key", "own.pem")
    url = f"rediss://:p%40ss@127.0.0.1:{port}"
    assert run(url, "jobs", *certificates) == (0, "No jobs.\n", "")
    untrusted = run(url, "jobs", *certificates[2:])
    assert (untrusted.status, "CERTIFICATE_VERIFY_FAILED" in untrusted.err) == (3, True)
    wrong = run(url, "jobs", *certificates, "-a", "hunter2")
    assert (wrong.status, "cannot log in" in wrong.err, "hunter2" in wrong.err) == (3, True, False)
    assert run("--tls", "-p", port, "jobs", *certificates).status == 3
    monkeypatch.setenv("REDISCLI_AUTH", "p@ss")
    assert run("--tls", "-p", port, "jobs", *certificates).status == 0


def test_a_private_authority_works_or_the_error_names_the_flag(run, start_server):
    """As Redis's own guide makes them: with no key usage, and no host's name."""
    for command in (
        "req -x509 -subj /CN=authority -keyout ca.key -out ca.pem",
        "req -x509 -subj /CN=any -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key",
    ):
        key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -config /dev/null"
        authority = ["-addext", "basicConstraints=CA:TRUE"] * ("-CA" not in command)
        subprocess.run(["openssl", *command.split(), *key.split(), *authority], check=True)
    port = free_port()
    start_server(
        "--tls-port", port, "--tls-cert-file", "../own.pem", "--tls-key-file", "../own.key",
        "--tls-auth-clients", "no", "--server-threads", 1,
    )  # fmt: skip
    jobs = ("--tls", "-p", port, "jobs")
    assert "--cacert names" in run(*jobs).err
    assert "--any-hostname" in run(*jobs, "--cacert", "ca.pem").err
    assert run(*jobs, "--any-hostname").status == 3
    assert run(*jobs, "--cacert", "ca.pem", "--any-hostname") == (0, "No jobs.\n", "")
    assert run(*jobs, "--insecure") == (0, "No jobs.\n", "")


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("x", (), "a URL is"),
        ("/jobs", (), "database's number"),
        ("/0?nonsense=1", (), "nonsense"),
        ("", ("-p", 70000), "port must be"),
        ("", ("--cacert", "ca.pem"), "need --tls"),
        ("", ("--insecure",), "need --tls"),
        ("", ("--tls", "--cacert", "ca.pem"), "ca.pem: no such file"),
    ],
)
def test_a_bad_address_is_a_mistake(run, server, path, flags, message):
    status, _, err = run(f"redis://:hunter2@127.0.0.1:{server.port}{path}", "jobs", *flags)
    assert status == 2
    assert message in err
    assert "hunter2" not in err


def test_a_server_that_is_down_gives_one_line_and_status_3():
    command = [sys.executable, "-P", "-m", "keydbpy.cli", "-p", str(free_port()), "jobs"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert "refused" in done.stderr


@pytest.mark.parametrize("command", ["jobs", "top"])
def test_a_server_without_jobs_is_named_as_such(run, start_redis, command):
    other = start_redis()
    interval = ("--interval", "1ms") if command == "top" else ()
    assert "is it keydbpy?" in run("-p", other.port, command, *interval).err
