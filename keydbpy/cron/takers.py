"""Hands waiting runs to those who ask for them, at once or when they come."""

from typing import Final

from keydbpy.acl.users import AclUser
from keydbpy.cron.queues import Address, Queues, Taker
from keydbpy.cron.registry import hint_of
from keydbpy.cron.runner import Runner
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_dossier import Place
from keydbpy.engine import flags as flag
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED
from keydbpy.engine.gates import Gates
from keydbpy.engine.pending import Pending
from keydbpy.engine.routes import Routes
from keydbpy.engine.transits import Transits
from keydbpy.protocol.replies import CommandError, MapReply, Reply
from shards.locks import ALL_STRIPES
from shards.native import bit
from shards.routing import key_slot

# For a user who may touch only some keys, this many of a queue's oldest runs are looked through.
MAX_SEARCHED: Final = 10_000
_MAX_PASSES: Final = 4
_TAKE_FLAGS: Final = flag.WRITE | flag.ALLOW_BUSY


class Takers:
    """For one thread. It never waits for a lock, so a taker may get less than there is."""

    def __init__(
        self,
        runner: Runner,
        queues: Queues,
        gates: Gates,
        transits: Transits,
        routes: Routes | None,
    ) -> None:
        self.queues: Final = queues
        # The latest request whose locks were worked out, and what it asks for.
        self.surveyed: tuple[list[bytes], Taker] | None = None
        self._runner: Final = runner
        self._gates: Final = gates
        self._transits: Final = transits
        self._routes: Final = routes

    def locks_for(self, call: Call, taker: Taker | None) -> int:
        """Those of the runs that it would get now. There is always one, so that gates hold."""
        slow = call.unit.holder.locks.slow
        needs = 0
        for place in self._choice(taker, slow) if taker is not None else []:
            needs |= bit(place[3])
        free = ALL_STRIPES & ~slow
        return needs or free & -free or 1

    def take(self, call: Call, taker: Taker) -> list[Reply]:
        """`call.db` is the queue's database."""
        holder = call.unit.holder
        taken: list[Reply] = []
        # The oldest may have gone to another thread meanwhile, or turn out to be unfit.
        for _ in range(_MAX_PASSES):
            places = self._choice(taker, holder.locks.slow & ~holder.held)
            for place in places:
                if holder.try_take(bit(place[3])):
                    fields = self._lease(call, taker, place)
                    if fields is not None:
                        taken.append(fields)
            if taken or not places:
                break
        return taken

    def serve(self, address: Address, call: Call) -> None:
        """As a unit of its own, which holds one stripe at least."""
        call.db = address[0]
        for taker, pending in self.queues.takers_to_serve(address):
            if not self.queues.oldest(address, 1) or call.status.is_held:
                return
            if self._gates.any_closed and self._gates.refusal(taker.client, _TAKE_FLAGS):
                return
            if not self._serve(call, taker, pending):
                holder = call.unit.holder
                for place in self._choice(taker, holder.locks.slow | holder.held)[:1]:
                    self.queues.nudge(address, place[3])

    def _serve(self, call: Call, taker: Taker, pending: Pending) -> bool:
        """False if it is still blocked."""
        client = taker.client
        # A timeout waits for the outcome.
        with pending.lock:
            if pending.done or client.link.has_left():
                return True
            reply: Reply = refusal_of(taker)
            if reply is None:
                call.origin = client
                reply = self.take(call, taker)
                call.commit()
                if not reply:
                    return False
            pending.done = True
        pending.deliver(reply)
        return True

    def _choice(self, taker: Taker, avoided: int) -> list[Place]:
        """The oldest runs that it may have, but for those in the avoided stripes."""
        user = taker.client.user
        places = self.queues.oldest(taker.address, taker.most)
        if user.unrestricted and not avoided and self._are_settled(places):
            return places
        chosen = self._permitted(taker, places, avoided)
        if len(chosen) < len(places):
            return self._permitted(taker, self.queues.oldest(taker.address, MAX_SEARCHED), avoided)
        return chosen

    def _permitted(self, taker: Taker, places: list[Place], avoided: int) -> list[Place]:
        permitted: list[Place] = []
        for place in places:
            if len(permitted) == taker.most:
                break
            if not avoided >> place[3] & 1 and self._is_settled(place):
                permitted += [place] if _may_report(taker, place[4]) else []
        return permitted

    def _are_settled(self, places: list[Place]) -> bool:
        if self._routes is not None:
            for place in places:
                if not self._is_settled(place):
                    return False
        return True

    def _is_settled(self, place: Place) -> bool:
        """In a cluster, a run is offered only where its job would run."""
        return self._routes is None or self._routes.settled.has(key_slot(place[4]))

    def _lease(self, call: Call, taker: Taker, place: Place) -> Reply:
        """None if someone else has been quicker, or the key is about to go."""
        stripe, name, serial = place[3], place[4], place[5]
        table = call.table_in(stripe)
        stored = table.get(name)
        job = stored if isinstance(stored, Job) else None
        if job is None or (hint := hint_of(job)) is None:
            return None
        run = job.own_dossier().runs.get(serial) if job.plan.is_task else None
        if run is None or run.place is not place or not self._is_settled(place):
            return None
        if self._transits.count and self._transits.has_any([name]):
            return None
        if table.is_past(name, call.now()):
            # For a script that began before the deadline, the key is still alive.
            if not call.status.script_time:
                call.expire(table, name)
            return None
        try:
            # RESTORE can bring open runs, so opening them is not the only place to ask.
            self._runner.owner_of(call, name, job)
        except CommandError as refusal:
            self._runner.tasks.withhold(call, name, job, True)
            self._runner.put_off(call, hint, job, refusal.reply().text)
            return None
        table.before_change(name)
        self._runner.tasks.lease(call, hint, job, run, taker.lease)
        return MapReply([
            b"job", name, b"id", run.id(), b"token", run.token(), b"due", run.due,
            b"attempt", run.attempt, b"payload", job.args[0],
        ])  # fmt: skip


def refusal_of(taker: Taker) -> Reply:
    """A user who could not report a run's outcome is given none."""
    client = taker.client
    user = client.user
    if not user.unrestricted and isinstance(user, AclUser):
        for word in ("take", "done"):
            command, args = DECLARED[f"job|{word}"], [b"job", word.encode(), b"", b""]
            denial = user.denial(command, args)
            if denial is not None and denial.reason == "command":
                return user.refusal(client, command, args)
    return None


def _may_report(taker: Taker, name: bytes) -> bool:
    user, args = taker.client.user, [b"job", b"done", name, b""]
    if not isinstance(user, AclUser):
        return True
    return user.denial(DECLARED["job|done"], args, taker.address[0]) is None
