"""One seed's story: a slot with jobs is moved, something fails at one step, and it is fixed.

Seeds take the steps, the victims and the faults in turn, so that a range of them covers them all.
"""

import gc
import os
import sys
import traceback
from collections import Counter
from contextlib import suppress

from keydbpy.datatypes.job import Job
from keydbpy.protocol.replies import OK, ErrorReply
from shards.routing import key_slot
from tests.simulation.nodes import TURN_MS, NoAnswer, Nodes, Session
from tests.simulation.resharder import Refused, Resharder
from tests.simulation.scenario import SeedFailed, no_logged_errors
from tests.simulation.workload import Spec, check_jobs, contents

SLOT = key_slot(b"{m}")
TASK = b"{m}task"
# A move that nothing disturbs has no more than so many.
STEPS = 54
FAULTS = ["restart", "power cut", "failover", "manual failover", "partition", "bus partition"]
ENDS = ["source", "target"]
COMBINATIONS = STEPS * len(FAULTS) * len(ENDS)
LONG_MS = 5200


def formed_world():
    """The source, the target, a third voter, and a replica for each of the first two."""
    world = Nodes()
    with no_logged_errors():
        world.form([SLOT, 1], [2], [3], replicas=2)
    return world


def run_seed(seed, world=None):
    """Uses the world up. Returns the history, for its counts."""
    history = History(world or formed_world(), seed)
    try:
        with no_logged_errors():
            history.play()
    except Exception as error:
        story = "\n".join(history.story)
        raise SeedFailed(
            f"{story}\nseed {seed} failed: {error!r}\n"
            f"run it again with: tools/simulate --resharding --first {seed} --seeds 1"
        ) from error
    return history


def run_forked(seed, world):
    """On a copy of the world, which costs less than forming one. Returns the counts."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        gc.disable()
        try:
            os.write(writing, "\n".join(run_seed(seed, world).counts.elements()).encode())
        except SeedFailed as failure:
            traceback.print_exception(failure.__cause__)
            print(failure, file=sys.stderr, flush=True)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        counts = Counter(pipe.read().splitlines())
    os.wait()
    assert counts, "see above"
    return counts


class History:
    def __init__(self, world, seed):
        world.chance.seed(seed)
        self.world, self.chance = world, world.chance
        self.story, self.counts = [], Counter(histories=1)
        self.specs, self.late_specs, self.token = [], [], None
        self._resharder = Resharder(world, SLOT)
        source, target, _, source_replica, target_replica = world.machines
        self._shards = {"source": (source, source_replica), "target": (target, target_replica)}
        kind, step = divmod(seed % COMBINATIONS, STEPS)
        self._strikes = {step: (ENDS[kind % 2], FAULTS[kind // 2])}
        self._steps = 0
        # By node, when its fault ends.
        self._struck = {}
        self._is_acting = False

    def play(self):
        world, (source, _) = self.world, self._shards["source"]
        self._create_jobs(source)
        world.before, world.after_turn = self._before, self._after_turn
        try:
            self._resharder.move(source, self._shards["target"][0])
            self._before("the end")
        except (Refused, NoAnswer) as error:
            self._tell(f"the move stops: {error!r}")
            self.counts["interrupted"] += 1
            if self.chance.random() < 0.3:
                second = (self.chance.choice(ENDS), self.chance.choice(FAULTS))
                self._strikes[self._steps + self.chance.randrange(25)] = second
        self._repair()
        self._check_the_end()

    def _create_jobs(self, source):
        chance, now = self.chance, source.clock.now_ms()
        self.specs = [
            Spec(b"{m}often", 0, now, 500, misfire=chance.choice(["ONCE", "SKIP", "ALL"])),
            Spec(b"{m}once", 0, now, chance.randint(100, 6000), once=True),
            Spec(b"{m}doomed", 0, now, chance.choice([50, 50, 3000]), once=True, failures=1),
        ]
        session = Session(source)
        session.client.user = source.process.users.find(b"app")
        for words in [words for spec in self.specs for words in spec.creation()]:
            assert not isinstance(session.ask(*words), ErrorReply)
        assert session.ask("JOB", "SET", TASK, "IN", 0, "TASK", "q", "payload") is OK
        self.world.turn()
        self.token = session("JOB", "TAKE", "q", "LEASE", 10**7)[0]["token"]
        assert source.process.keeper.safeguard.wait(1) == ""

    # Faults.

    def _before(self, step):
        if self._is_acting:
            return
        strike = self._strikes.get(self._steps)
        self._steps += 1
        self._is_acting = True
        if strike is not None:
            self._strike(step, *strike)
        if self.chance.random() < 0.02:
            self.chance.choice(self.world.running()).ask_for_a_rewrite()
        if self.chance.random() < 0.04:
            self._act_as_a_client()
        if self.chance.random() < (0.5 if strike else 0.02):
            self.world.run_for(LONG_MS if strike and self.chance.random() < 0.3 else TURN_MS)
        self._is_acting = False

    def _strike(self, step, end, fault):
        nodes = sorted(self._shards[end], key=lambda node: not self._leads(node))
        node = nodes[fault == "manual failover" or self.chance.random() < 0.15]
        if node.process is None:
            return
        self._tell(f"{fault} of {node}, at the {end}, before: {step}")
        self.counts[f"{fault} at the {end}"] += 1
        self.counts[f"a fault before: {step}"] += 1
        is_long = "failover" in fault or ("partition" in fault and self.chance.random() < 0.7)
        self._struck[node] = self.world.elapsed_ms + (LONG_MS if is_long else TURN_MS)
        if fault == "manual failover":
            node.attempt(lambda process: process.run(process.new_client(), "CLUSTER", "FAILOVER"))
        elif "partition" in fault:
            node.isolated, node.is_reachable = True, fault != "partition"
        elif fault == "restart":
            node.kill()
        else:
            node.cut_power()

    def _leads(self, node):
        return node.process is not None and node.view.primary is None

    def _after_turn(self):
        for node in [node for node, end in self._struck.items() if end <= self.world.elapsed_ms]:
            del self._struck[node]
            self._tell(f"{node} is back")
            node.isolated, node.is_reachable = False, True
            if node.process is None:
                node.start()
        if self.chance.random() < 0.05:
            self.world.deliver_stragglers()
        for node in self.world.running():
            if node.process.engine.routes.settled.has(SLOT):
                self._check(node)

    def _act_as_a_client(self):
        """It creates a job, wherever it is sent, or renews the task's lease."""
        with suppress(NoAnswer):
            if self.late_specs or self.chance.random() < 0.5:
                self.world.request("JOB", "EXTEND", TASK, self.token)
                return
            spec = Spec(b"{m}late", 0, self.world.machines[0].clock.now_ms(), 400)
            self.late_specs.append(spec)
            reply = self.world.request(*spec.creation()[0], user=b"app")
            self._tell(f"a job is sent: {getattr(reply, 'text', reply)}")

    def _repair(self):
        for _ in range(8):
            self.world.run_until(lambda: not self._struck, "the fault to end")
            self.world.converge()
            try:
                if self._resharder.fix():
                    self.counts["fixes"] += 1
                elif self.world.turn() or self._is_whole():
                    return
                else:
                    self.world.turn()
            except (Refused, NoAnswer) as error:
                self._tell(f"the fix stops: {error!r}")
                if "BUSYKEY" in str(error):
                    self._delete_a_copy_of_the_task()
        raise AssertionError("the slot cannot be fixed")

    def _delete_a_copy_of_the_task(self):
        """As the manual says. A client changes only its lease, so nothing else may differ."""
        holders = [node for node in self.world.primaries() if (0, TASK) in contents(node.process)]
        assert len(holders) > 1, "a key has two copies that differ"
        session = Session(next(node for node in holders if not node.owns(SLOT)))
        assert (session("ASKING"), session("DEL", TASK)) == ("OK", 1)
        self.counts["copies deleted by hand"] += 1

    # What must be true.

    def _is_whole(self):
        nodes = self.world.running()
        is_open = any(node.view.migrating or node.view.importing for node in nodes)
        is_held = any(node.process.engine.slot_holds.all() for node in nodes)
        return not (is_open or is_held or self._struck) and self.world.agree()

    def _check(self, node):
        """Wherever jobs may run, all of them are there, each with all of its data."""
        data = {key: value for _, key, value, _ in node.process.entries()}
        assert {spec.log for spec in self.specs} | {TASK} <= data.keys(), f"{node} lacks keys"
        late = [spec for spec in self.late_specs if spec.log in data]
        check_jobs(node.process, self.specs + late)
        for job in [value for value in data.values() if isinstance(value, Job)]:
            assert job.user == b"app" and not job.in_transit
        return data

    def _check_the_end(self):
        world, often = self.world, self.specs[0].name
        self._strikes.clear()
        world.deliver_stragglers()
        [owner] = [node for node in world.primaries() if node.owns(SLOT)]
        runs = self._check(owner)[often].tally.runs
        world.run_until(lambda: self._check(owner)[often].tally.runs > runs, "a job to run again")
        world.run_until(self._is_whole, "the hold of a late MIGRATE to end")
        assert owner.ask("JOB", "DONE", TASK, self.token) is OK, "an open run was lost"
        world.after_turn = lambda: None
        assert owner.process.keeper.safeguard.wait(1) == ""
        for node in world.running():
            if node.view.primary == owner.view.myself:
                world.settle(owner, node)
                assert contents(node.process) == contents(owner.process), f"{node} differs"
            elif node is not owner and node.view.primary is None:
                assert not contents(node.process), f"{node} has kept keys"
        self.counts["failovers"] += sum(
            self._leads(replica) for _, replica in self._shards.values()
        )

    def _tell(self, event):
        self.story.append(f"{self.world.elapsed_ms / 1000:7.1f} {event}")
