"""Commands on whole databases."""

from keydbpy.config.settings.cluster import CLUSTER_ENABLED
from keydbpy.engine import databases
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.status import Hold
from keydbpy.log import log
from keydbpy.protocol.numbers import integer_between
from keydbpy.protocol.replies import OK, SYNTAX_ERROR, CommandError, Reply


def refuse_in_cluster(call: Call, what: str) -> None:
    if call.config[CLUSTER_ENABLED]:
        raise CommandError(f"ERR {what} is not allowed in cluster mode")


def database_number(call: Call, text: bytes) -> int:
    return _existing(call, _index(text))


@command("select", "index", 2, "loading stale fast @connection", about="Change the database.")
def select(call: Call, args: list[bytes]) -> Reply:
    if _index(args[1]):
        refuse_in_cluster(call, "SELECT")
    call.client.db = database_number(call, args[1])
    return OK


@command("dbsize", "", 1, "readonly fast exclusive @keyspace", about="Count the database's keys.")
def dbsize(call: Call, args: list[bytes]) -> Reply:
    return call.keyspace.size(call.db)


@command("flushdb", "[ASYNC|SYNC]", -1, "write @keyspace @dangerous", about="Empty the database.")
def flushdb(call: Call, args: list[bytes]) -> Reply:
    return _flush(call, args, [call.db])


@command(
    "flushall", "[ASYNC|SYNC]", -1, "write @keyspace @dangerous", about="Empty every database."
)
def flushall(call: Call, args: list[bytes]) -> Reply:
    return _flush(call, args, list(range(call.keyspace.databases)))


@command(
    "swapdb", "index1 index2", 3, "write fast @keyspace @dangerous", about="Swap two databases."
)
def swapdb(call: Call, args: list[bytes]) -> Reply:
    refuse_in_cluster(call, "SWAPDB")
    first = _index(args[1], "ERR invalid first DB index")
    second = _index(args[2], "ERR invalid second DB index")
    databases.swap(call, _existing(call, first), _existing(call, second))
    call.count_change()
    return OK


def _index(text: bytes, error: str = "") -> int:
    return integer_between(text, -(2**31), 2**31 - 1, error)


def _existing(call: Call, number: int) -> int:
    if not 0 <= number < call.keyspace.databases:
        raise CommandError("ERR DB index is out of range")
    return number


def _flush(call: Call, args: list[bytes], numbers: list[int]) -> Reply:
    if len(args) > 2 or (len(args) == 2 and args[1].upper() not in (b"ASYNC", b"SYNC")):
        raise CommandError(SYNTAX_ERROR)
    keyspace = call.keyspace
    jobs = sum([table.job_count for db in numbers for table in keyspace.tables_of(db)])
    # The AOF's record was logged when it happened.
    if jobs and Hold.LOADING not in call.status.holds():
        log.warning("%s removed %d scheduled job(s)", args[0].upper().decode("latin-1"), jobs)
    call.count_change(databases.flush(call, numbers) or 1)
    return OK
