"""JOB RELEASE, and the commands by which nodes pass on a slot's hold."""

from keydbpy.commands.cluster.slots import lock_of_slot, slot_argument
from keydbpy.datatypes.job_format import DEAD_LETTER, RECORD, deserialize
from keydbpy.engine.call import Call
from keydbpy.engine.command import DECLARED, command
from keydbpy.engine.keyspec import UPDATE, Keys
from keydbpy.engine.routes import CROSS_SLOT, DOWN
from keydbpy.keyspace.dead_letters import DeadLetter, DeadLetters
from keydbpy.keyspace.slot_holds import SlotHolds, unpack_hold
from keydbpy.log import log, shown
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply, to_text
from keydbpy.slots.arrival import Arrival, check_in_time, is_bringing
from keydbpy.slots.slots import Slots


@command(
    "job|release",
    "name",
    3,
    "write admin noscript @scripting",
    Keys(UPDATE, 2),
    about="End the hold on a job's hash slot without word from the other end of its move.",
    uses=(Slots, SlotHolds),
)
def job_release(slots: Slots, holds: SlotHolds, call: Call, args: list[bytes]) -> Reply:
    keeper, slot = slots.keeper(), call.slot_of(args[2])
    _check_may_reshard(call)
    view = keeper.cluster.view
    if slot in view.migrating or slot in view.importing:
        raise CommandError(f"ERR slot {slot} is still open: finish its move, or close it")
    if holds.of(slot) is None:
        return 0
    log.warning("JOB RELEASE has ended the hold on slot %d", slot)
    keeper.holds.release(call, slot)
    return 1


@command(
    "keydbpy.hold",
    "slot data",
    3,
    "write noscript finds_keys @dangerous",
    about="Internal: apply a slot's hold from the AOF or a primary.",
    uses=(SlotHolds,),
    locks_of_call=lambda holds, call, args: lock_of_slot(args[1]),
)
def keydbpy_hold(holds: SlotHolds, call: Call, args: list[bytes]) -> Reply:
    if not call.client.replaying:
        raise CommandError("ERR only the AOF and a primary may send KEYDBPY.HOLD")
    try:
        holds.put(slot_argument(args[1]), unpack_hold(args[2]) if args[2] else None)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    call.count_change()
    return OK


@command(
    "keydbpy.import",
    "slot <BEGIN node-id | LETTER name data | END>",
    -3,
    "write admin noscript no_multi finds_keys",
    about="Internal: sent by MIGRATE around the keys of a slot that has jobs.",
    uses=(Slots, DeadLetters),
    locks_of_call=lambda slots, letters, call, args: lock_of_slot(args[1]),
)
def keydbpy_import(slots: Slots, letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    keeper, slot, action = slots.keeper(), slot_argument(args[1]), (args[2].upper(), len(args))
    view, arrival = keeper.cluster.view, call.client.extension(Arrival)
    _check_may_reshard(call)
    if not view.is_up:
        return DOWN
    if not (view.own_slots >> slot & 1 or slot in view.importing):
        raise CommandError(f"ERR this node neither owns slot {slot} nor is importing it")
    if action == (b"BEGIN", 4):
        source = to_text(args[3])
        if source not in view.roster or source == view.myself.id:
            raise CommandError(f"ERR {shown(args[3])} is no other node of this cluster")
        keeper.holds.place(call, slot, source)
        arrival.term = keeper.holds.term_of(slot)
        arrival.is_owned_here = slot not in view.importing
        return OK
    if action not in ((b"LETTER", 5), (b"END", 3)) or not is_bringing(call.client, slot):
        raise CommandError(SYNTAX_ERROR)
    check_in_time(call.client)
    if action[0] == b"LETTER":
        _add_letter(letters, call, slot, args[3], args[4])
        return OK
    arrival.term = None
    return keeper.safeguard.reply_when_safe(call)


def _check_may_reshard(call: Call) -> None:
    """As writes these commands are in @write, which must not let a user choose a job's user."""
    client, args = call.client, [b"cluster", b"setslot", b"0", b"stable"]
    if not client.user.unrestricted:
        refusal = client.user.refusal(client, DECLARED["cluster|setslot"], args)
        if refusal is not None:
            raise CommandError(refusal.text)


def _add_letter(letters: DeadLetters, call: Call, slot: int, name: bytes, data: bytes) -> None:
    if call.slot_of(name) != slot:
        raise CommandError(CROSS_SLOT)
    try:
        letter = DeadLetter(name, data, deserialize(data).plan.tags)
    except ValueError as error:
        raise CommandError(f"ERR {error}") from None
    if letters.find(0, name) != letter:
        letters.add(0, letter)
        call.record([RECORD, name, DEAD_LETTER, data])
        call.count_change()
