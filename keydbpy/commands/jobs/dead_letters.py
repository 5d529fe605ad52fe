"""JOB DEAD, REVIVE and FORGET."""

from keydbpy.commands.jobs.arguments import MAX_PAGE, count_in, only_options
from keydbpy.cron import slots
from keydbpy.cron.definition import forget_letter, store
from keydbpy.datatypes.job_format import deserialize
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import DELETE, INSERT, Keys
from keydbpy.keyspace.dead_letters import DeadLetters
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.numbers import format_integer, non_negative
from keydbpy.protocol.replies import OK, CommandError, Reply


@command(
    "job|dead",
    "cursor [MATCH pattern] [COUNT count] [TAG tag]",
    -3,
    "readonly @scripting",
    about="Page through the names of the database's one-shots that failed.",
    uses=(DeadLetters,),
)
def job_dead(letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    cursor = non_negative(args[2], "ERR invalid cursor")
    options = only_options(args, 3, {b"MATCH": 1, b"COUNT": 1, b"TAG": 1})
    matches = matcher(options.get(b"MATCH", [b"*"])[0])
    tags = set(options.get(b"TAG", ()))
    cursor, page = letters.page(call.db, cursor, min(count_in(options, 10), MAX_PAGE))
    names = [letter.name for letter in page if matches(letter.name) and tags.issubset(letter.tags)]
    return [format_integer(cursor), names]


@command(
    "job|revive",
    "name [PAUSED]",
    -3,
    "write denyoom @scripting",
    Keys(INSERT, 2),
    about="Make a dead letter a job again, and run it.",
    uses=(DeadLetters,),
)
def job_revive(letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    name, paused = args[2], b"PAUSED" in only_options(args, 3, {b"PAUSED": 0})
    letter = letters.find(call.db, name)
    if letter is None:
        raise CommandError("ERR no such dead letter")
    if call.find(name) is not None:
        raise CommandError("BUSYKEY The dead letter's name is in use as a key")
    job = deserialize(letter.data)
    slots.revive(job, name, call.now(), paused)
    forget_letter(letters, call, name)
    store(call, name, job, b"job-revive")
    return OK


@command(
    "job|forget",
    "name",
    3,
    "write fast @scripting",
    Keys(DELETE, 2),
    about="Drop a dead letter.",
    uses=(DeadLetters,),
)
def job_forget(letters: DeadLetters, call: Call, args: list[bytes]) -> Reply:
    return int(forget_letter(letters, call, args[2]))
