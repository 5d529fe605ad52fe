"""One cluster serves all of these. Each test leaves it whole, though its roles may have changed."""

import json
import signal
import subprocess
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from redis.crc import key_slot

from keydbpy.cli import clustered, main, nodes
from keydbpy.cli.changing import Change
from keydbpy.cli.connecting import settings_from
from keydbpy.cli.dashboard.backend import Backend, Place, Search
from tests.support import clusters
from tests.support.clusters import ask, id_of
from tests.support.dashboards import Dashboard
from tests.support.runners import CLI, Runner
from tests.support.servers import free_port, lasting_server, wait_for

pytestmark = pytest.mark.slow

HOUR = ("EVERY", 3_600_000)
# Their slots are in the first, the second and the last third.
NAMES = ["b", "c", "a"]
LIBRARY = "#!lua name=lib\nredis.register_function('%s', function() return 1 end)\n"


class Cluster:
    def __init__(self, servers):
        self.servers = servers

    def living(self):
        return [server for server in self.servers if server.process.poll() is None]

    def primaries(self):
        return list(filter(clusters.is_primary, self.living()))

    def owner(self, name):
        slot = key_slot(name.encode())
        runs = ask(self.living()[0], "CLUSTER", "SLOTS")
        [port] = [run[2][1] for run in runs if run[0] <= slot <= run[1]]
        return next(server for server in self.servers if server.port == port)

    def another_than(self, primary):
        return next(other for other in self.primaries() if other is not primary)

    def job(self, verb, name, *words):
        return ask(self.owner(name), "JOB", verb, name, *words)

    def history(self, name):
        client = self.owner(name).client(protocol=3, decode_responses=True)
        return client.execute_command("JOB", "HISTORY", name)

    def everywhere(self, *words):
        for server in self.servers:
            ask(server, *words)

    def open_slot(self, name, target):
        source, slot = self.owner(name), key_slot(name.encode())
        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(source))
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(target))

    def send_key(self, name, target):
        ask(self.owner(name), "MIGRATE", "127.0.0.1", target.port, name, 0, 60_000)

    def close_slot(self, name, target):
        for server in (target, self.owner(name)):
            ask(server, "CLUSTER", "SETSLOT", key_slot(name.encode()), "NODE", id_of(target))
        clusters.settle(self.servers)

    def mend(self):
        for server in self.servers:
            if server.process.poll() is not None:
                server.start()
        clusters.settle(self.servers)
        for server in self.servers:
            if not clusters.is_primary(server):
                clusters.await_sync(server)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """One file has the key, the certificate and its authority."""
    authority, file = trustme.CA(), tmp_path_factory.mktemp("tls") / "all.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(file)
    authority.cert_pem.write_to_path(file, append=True)
    return file


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory, certificate):
    """Only the first third of the slots has a replica."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(
                lasting_server(
                    tmp_path_factory.mktemp("node"),
                    *clusters.node_flags(1500),
                    *("--tls-port", free_port(), "--tls-ca-cert-file", certificate),
                    *("--tls-cert-file", certificate, "--tls-key-file", certificate),
                    *("--server-threads", 1, "--save", "", "--cluster-replica-validity-factor", 0),
                )
            )
            for _ in range(4)
        ]
        yield Cluster(clusters.form(servers[:3], servers[3:]))


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.mend()
    for primary in shared_cluster.primaries():
        ask(primary, "FLUSHALL")
        ask(primary, "FUNCTION", "FLUSH")
    return shared_cluster


@pytest.fixture
def cli(run, cluster):
    """It is given the replica."""
    [replica] = [server for server in cluster.servers if not clusters.is_primary(server)]
    return lambda *words: run("-p", replica.port, *words)


@pytest.fixture(scope="module")
def dashboard(shared_cluster):
    """It is given the primary that a test replaces."""
    with Dashboard(shared_cluster.servers[0]) as started:
        yield started.visitor()


def over_tls(server, certificate):
    port = ask(server, "CONFIG", "GET", "tls-port")[1]
    return "--tls", "-p", port, "--cacert", certificate, "--cert", certificate, "--key", certificate


def names(outcome):
    return [job["name"] for job in json.loads(outcome.out)]


def write_jobs(*extra, function=None):
    work = f'function = "{function}"' if function else 'script = "return 1"'
    tables = [f'[jobs.{name}]\nevery = "1h"\n{work}\n' for name in NAMES]
    if function:
        tables.append(f"[libraries.lib]\ncode = {json.dumps(LIBRARY % function)}\n")
    Path("jobs.toml").write_text("".join([*tables, *extra]))


def test_any_node_leads_to_every_job_queue_and_dead_letter(cli, cluster):
    for name in NAMES:
        added = cli("jobs", "add", name, "--every", "1h", "--queue", "q", "--tag", "t")
        assert added.status == cli("jobs", "run", name).status == 0
        cluster.job("SET", f"{{{name}}}x", "IN", 1, "EVAL", "return {err = 'no luck'}", 0)
    assert len({cluster.owner(name) for name in NAMES}) == 3
    wait_for(lambda: len(names(cli("jobs", "dead", "--json"))) == 3)
    assert names(cli("jobs", "--json")) == ["a", "b", "c"]
    [queue] = cli("jobs", "queues", "--json").json()
    assert (queue["jobs"], queue["waiting"]) == (3, 3)
    [counts] = cli("jobs", "databases", "--json").json()
    assert (counts["db"], counts["jobs"], counts["dead"]) == (0, 3, 3)
    assert "no luck" in cli("jobs", "show", "{c}x").out
    assert len(cli("jobs", "preview", "@daily", "--json").json()) == 5

    frame = cli("top", "--interval", "1ms", "--json").json()
    assert (frame["info"]["cron_jobs"], len(frame["upcoming"]), len(frame["nodes"])) == (3, 3, 3)
    drawn = cli("top", "--interval", "1ms").out
    assert all(f"127.0.0.1:{primary.port}  running  1" in drawn for primary in cluster.primaries())

    assert cli("jobs", "pause", "--tag", "t").out == "paused a\npaused b\npaused c\n"
    assert cli("jobs", "revive", "{a}x", "--paused").status == 0
    assert cli("jobs", "forget", "--match", "*").out == "forgot {b}x\nforgot {c}x\n"
    assert names(cli("jobs", "--state", "paused", "--json")) == ["a", "b", "c", "{a}x"]
    assert cli("jobs", "remove", "--match", "*").status == 0
    assert [ask(primary, "DBSIZE") for primary in cluster.primaries()] == [0, 0, 0]
    assert cli("jobs", "show", "none").status == 4


def test_the_dashboard_lists_pages_and_changes_the_jobs_of_all_primaries(cluster, dashboard):
    for name in NAMES:
        cluster.job("SET", name, *HOUR, "TASK", "q", "")
    overview = dashboard.get("/").text
    assert "Everything is on time" in overview
    assert all(f"127.0.0.1:{primary.port} 1 job" in overview for primary in cluster.primaries())
    assert "q no runner 0 - 0 0 3 " in dashboard.get("/queues").text
    tokens = [box["value"] for box in dashboard.get("/jobs").all("input", name="job")]
    assert "Paused 3 jobs" in dashboard.post("/do/pause", {"job": tokens, "back": "/jobs"}).text
    assert "paused" in dashboard.get("/job?name=a").text

    with Backend(settings_from(Namespace(port=cluster.servers[1].port)), None, True) as backend:
        place, found = Place(), []
        while place:
            page, place = backend.find(Search([0]), place, 1, 60)
            found += [ref.name for ref in page]
    assert sorted(found) == [b"a", b"b", b"c"]

    dashboard.post("/do/remove", {"job": tokens, "back": "/jobs", "confirmed": "yes"})
    assert [ask(primary, "DBSIZE") for primary in cluster.primaries()] == [0, 0, 0]


@pytest.mark.parametrize("error", ["TRYAGAIN later", "CLUSTERDOWN no", "MOVED 15495 127.0.0.1:%d"])
def test_a_script_that_answers_like_a_node_runs_once(cli, cluster, error):
    error = error.replace("%d", str(cluster.owner("a").port))
    cluster.job("SET", "a", *HOUR, "EVAL", f"return {{err = '{error}'}}", 0)
    assert cli("jobs", "run", "a").status == 1
    assert len(cluster.history("a")) == 1


def test_apply_checks_everything_first_and_loads_libraries_on_every_primary(cli, cluster):
    write_jobs('[jobs.split]\nevery = "1h"\nscript = "return 1"\nkeys = ["a"]\n', function="one")
    refused = cli("jobs", "apply", "jobs.toml")
    assert refused.status == 1
    assert "job 'split'" in refused.err
    assert "same slot; nothing was changed" in refused.err
    for primary in cluster.primaries():
        assert (ask(primary, "DBSIZE"), ask(primary, "FUNCTION", "LIST")) == (0, [])

    write_jobs(function="one")
    applied = cli("jobs", "apply", "jobs.toml")
    assert "4 added" in applied.out
    assert "not in one step" in applied.err
    write_jobs(function="two")
    assert "4 changed" in cli("jobs", "apply", "jobs.toml").out
    assert [cli("jobs", "run", name).out for name in NAMES] == ["1\n"] * 3
    Path("jobs.toml").write_text(cli("jobs", "export").out)
    assert cli("jobs", "apply", "jobs.toml", "--check", "--prune").status == 0

    ask(cluster.owner("c"), "FUNCTION", "FLUSH")
    assert "+ library lib" in cli("jobs", "apply", "jobs.toml").out
    assert cli("jobs", "run", "c").out == "1\n"


def test_apply_says_how_far_it_came_if_a_job_is_refused_after_the_check(cli, cluster, monkeypatch):
    check = Change.check

    def check_and_then_take_a_name(change, remote):
        check(change, remote)
        ask(cluster.owner("c"), "SET", "c", "taken")

    write_jobs()
    with monkeypatch.context() as patch:
        patch.setattr(Change, "check", check_and_then_take_a_name)
        partly = cli("jobs", "apply", "jobs.toml")
    assert (partly.status, "2 of 3 changes" in partly.err) == (1, True)
    assert "job 'c': that key holds a string" in partly.err
    ask(cluster.owner("c"), "DEL", "c")
    assert "1 added, 0 changed, 0 removed, 2 unchanged" in cli("jobs", "apply", "jobs.toml").out


def test_a_user_who_may_only_schedule_applies_over_tls_or_is_told_who_refuses(
    cli, cluster, certificate
):
    rights = "+job|schedule +job|info +job|list +type +time +del +@transaction +cluster|shards"
    cluster.everywhere("ACL", "SETUSER", "app", "on", ">secret", "~*", *rights.split())
    Path("jobs.toml").write_text("".join(f'[jobs.{n}]\nevery = "1h"\nqueue = "q"\n' for n in NAMES))
    login = (*over_tls(cluster.owner("b"), certificate), "--user", "app", "-a", "secret")
    assert "3 added" in cli("jobs", "apply", "jobs.toml", *login).out
    assert {job["user"] for job in cli("jobs", "--json", *login).json()} == {"app"}

    ask(cluster.owner("a"), "ACL", "SETUSER", "app", "off")
    listed = cli("jobs", "--json", *login)
    assert (listed.status, names(listed)) == (3, ["b", "c"])
    assert f":{over_tls(cluster.owner('a'), certificate)[2]} refuses this user" in listed.err


def test_a_job_is_shown_as_held_and_found_at_every_step_of_its_move(
    cli, cluster, dashboard, monkeypatch
):
    monkeypatch.setattr(nodes, "_MOVE_SECONDS", 0.2)
    name = "moving"
    target = cluster.another_than(cluster.owner(name))
    cluster.job("SET", name, *HOUR, "EVAL", "return 7", 0)
    for step in (cluster.open_slot, cluster.send_key):
        step(name, target)
        listed = cli("jobs", "--state", "held")
        assert (listed.status, listed.out.count(name)) == (0, 1)
        assert f"warning: {name}" in listed.err
        assert "has held its jobs" in cli("top", "--interval", "1ms").out
        assert "1 hash slot on 127.0.0.1:" in dashboard.get("/").text
        assert len(dashboard.get("/jobs?state=held").all("input", name="job")) == 1
        assert "is being moved" in cli("jobs", "run", name).err
    cluster.close_slot(name, target)
    monkeypatch.undo()
    wait_for(lambda: not names(cli("jobs", "--state", "held", "--json")))
    assert cli("jobs", "run", name).out == "7\n"


def test_a_job_that_a_stopped_move_has_left_on_another_node_is_not_taken_for_gone(
    cli, cluster, dashboard, monkeypatch
):
    monkeypatch.setattr(nodes, "_MOVE_SECONDS", 0.2)
    name = "astray"
    source = cluster.owner(name)
    target = cluster.another_than(source)
    cluster.job("SET", name, *HOUR, "EVAL", "return 7", 0)
    cluster.open_slot(name, target)
    cluster.send_key(name, target)
    ask(source, "CLUSTER", "SETSLOT", key_slot(name.encode()), "STABLE")

    listed = cli("jobs", "--state", "held", "--json")
    assert (listed.status, names(listed)) == (0, [name])
    assert "return 7" in cli("jobs", "export").out
    assert "return 7" in cli("jobs", "show", name).out
    assert len(dashboard.get("/jobs?state=held").all("input", name="job")) == 1
    assert "is being moved" in cli("jobs", "remove", name).err
    cluster.close_slot(name, target)
    wait_for(lambda: not names(cli("jobs", "--state", "held", "--json")))


def test_a_runner_takes_from_every_primary_and_reports_to_where_a_job_has_moved(
    cluster, certificate, tmp_path
):
    rights = "+job|take +job|extend +job|done +job|fail"
    cluster.everywhere("ACL", "SETUSER", "runner", "reset", "on", ">secret", "~*", *rights.split())
    work = "mkdir busy && touch $KEYDBPY_JOB && until [ -e go ]; do sleep 0.01; done && rmdir busy"
    file = tmp_path / "runner.toml"
    file.write_text(f'[queues.q]\nconcurrency = 1\ncommand = ["sh", "-c", "cd {tmp_path}; {work}"]')
    flags = (*over_tls(cluster.owner("c"), certificate), "--user", "runner", "-a", "secret")
    with Runner(file, *flags, name="refused") as runner:
        assert runner.wait() == 1
        assert "cluster|shards" in runner.log()

    cluster.everywhere("ACL", "SETUSER", "runner", "+cluster|shards", "+asking")
    name = "running"
    target = cluster.another_than(cluster.owner(name))
    with Runner(file, *flags) as runner:
        cluster.job("SET", name, *HOUR, "TASK", "q", "")
        cluster.job("RUN", name)
        wait_for((tmp_path / name).exists)
        for other in NAMES:
            cluster.job("SET", other, "IN", 1, "TASK", "q", "")
        cluster.open_slot(name, target)
        cluster.send_key(name, target)
        (tmp_path / "go").touch()
        # A second task at a time would fail to make the directory.
        wait_for(lambda: runner.log().count("done in") == 4 or "failed" in runner.log())
        cluster.close_slot(name, target)
    for each in (name, *NAMES):
        assert [row["status"] for row in cluster.history(each)] == ["ok"], runner.log()


def test_all_carry_on_when_the_node_that_they_were_given_is_replaced(
    cli, cluster, dashboard, tmp_path
):
    old, file, events = cluster.owner("b"), tmp_path / "runner.toml", tmp_path / "events"
    file.write_text('queues.q.command = ["false"]')
    cluster.job("SET", "b", *HOUR, "TASK", "q", "")
    ask(old, "WAIT", 1, 0)
    with ExitStack() as stack:
        runner = stack.enter_context(Runner(file, "-p", old.port))
        output = stack.enter_context(events.open("w"))
        listener = subprocess.Popen(
            [*CLI, "-p", str(old.port), "jobs", "events"], stdout=output, stderr=output
        )
        stack.callback(listener.wait)
        stack.callback(listener.kill)
        runner.wait_for_log("the primaries are")
        wait_for(lambda: all(ask(one, "PUBSUB", "CHANNELS") for one in cluster.servers))
        old.kill()

        ran = cli("jobs", "run", "b")
        assert ran.status == 0
        assert f"waiting up to 30s: node 127.0.0.1:{old.port} is down" in ran.err
        runner.wait_for_log("job 'b'")
        wait_for(lambda: " b: " in events.read_text())
        for said in (runner.log(), events.read_text()):
            assert f"node 127.0.0.1:{old.port} is down" in said
        assert names(cli("jobs", "--json")) == ["b"]
        assert len(dashboard.get("/jobs").all("input", name="job")) == 1
        runner.process.send_signal(signal.SIGTERM)
        assert runner.wait() == 0


def test_a_primary_that_is_down_is_named_and_nothing_is_done_without_it(
    cli, cluster, dashboard, monkeypatch
):
    monkeypatch.setattr(main, "_FAILOVER_SECONDS", 0.1)
    monkeypatch.setattr(clustered, "_VIEW_PATIENCE", 0.1)
    write_jobs()
    assert cli("jobs", "apply", "jobs.toml").status == 0
    lost, coverage = cluster.owner("a"), ("CONFIG", "SET", "cluster-require-full-coverage")
    cluster.everywhere(*coverage, "no")
    lost.kill()
    named = f"node 127.0.0.1:{lost.port} "

    listed = cli("jobs", "--json")
    assert (listed.status, names(listed)) == (3, ["b", "c"])
    assert named in listed.err
    for words in ("queues", "dead", "databases", "export", "show a", "remove --match *"):
        outcome = cli("jobs", *words.split())
        assert (outcome.status, named in outcome.err) == (3, True), words
    assert cli("jobs", "export").out == ""
    assert cli("jobs", "run", "b").out == "1\n"
    page = dashboard.get("/jobs")
    assert len(page.all("input", name="job")) == 2
    assert f"{lost.port} is down" in page.text

    for server in cluster.living():
        ask(server, *coverage, "yes")
    for server in cluster.living():
        wait_for(lambda one=server: "state:fail" in ask(one, "CLUSTER", "INFO"))
    assert f"the cluster is down; {named}has failed" in cli("jobs").err
    drawn = cli("top", "--interval", "1ms")
    assert (drawn.status, "scheduler clusterdown" in drawn.out) == (3, True)
    assert f"127.0.0.1:{lost.port}  down" in drawn.out
    overview = dashboard.get("/")
    assert (overview.status, "The cluster is down." in overview.text) == (200, True)
    assert f"Primary 127.0.0.1:{lost.port}" in overview.text
