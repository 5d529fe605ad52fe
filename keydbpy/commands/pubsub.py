"""Publishing and subscribing."""

from typing import Final

from keydbpy.commands.arguments import optional_last
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.keyspec import Keys
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import NO_REPLY, CommandError, Reply, Several
from keydbpy.pubsub.broker import CHANNEL, PATTERN, SHARD, Broker

_LISTENS: Final = "pubsub noscript loading stale while_subscribed"
_PUBLISHES: Final = "pubsub loading stale fast may_replicate"
_INSPECTS: Final = "pubsub loading stale"
# A shard channel is routed like a key, but is none.
_NOT_KEY: Final = "not_key"


@command("subscribe", "channel [channel ...]", -2, _LISTENS, about="Listen to channels.")
def subscribe(call: Call, args: list[bytes]) -> Reply:
    return _subscribe(call, CHANNEL, args)


@command(
    "psubscribe",
    "pattern [pattern ...]",
    -2,
    _LISTENS,
    about="Listen to all channels that match patterns.",
)
def psubscribe(call: Call, args: list[bytes]) -> Reply:
    return _subscribe(call, PATTERN, args)


@command(
    "ssubscribe",
    "shardchannel [shardchannel ...]",
    -2,
    _LISTENS,
    Keys(_NOT_KEY, 1, -1),
    about="Listen to shard channels.",
)
def ssubscribe(call: Call, args: list[bytes]) -> Reply:
    if call.depth > 1:
        raise CommandError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
    return _subscribe(call, SHARD, args)


@command("unsubscribe", "[channel [channel ...]]", -1, _LISTENS, about="Leave channels.")
def unsubscribe(call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(call, CHANNEL, args)


@command("punsubscribe", "[pattern [pattern ...]]", -1, _LISTENS, about="Leave patterns.")
def punsubscribe(call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(call, PATTERN, args)


@command(
    "sunsubscribe",
    "[shardchannel [shardchannel ...]]",
    -1,
    _LISTENS,
    Keys(_NOT_KEY, 1, -1),
    about="Leave shard channels.",
)
def sunsubscribe(call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(call, SHARD, args)


@command("publish", "channel message", 3, _PUBLISHES, about="Send a message to a channel.")
def publish(call: Call, args: list[bytes]) -> Reply:
    return _publish(call, CHANNEL, b"PUBLISH", args[1], args[2])


@command(
    "spublish",
    "shardchannel message",
    3,
    _PUBLISHES,
    Keys(_NOT_KEY),
    about="Send a message to a shard channel.",
)
def spublish(call: Call, args: list[bytes]) -> Reply:
    return _publish(call, SHARD, b"SPUBLISH", args[1], args[2])


@command("pubsub|channels", "[pattern]", -2, _INSPECTS, about="List channels with subscribers.")
def pubsub_channels(call: Call, args: list[bytes]) -> Reply:
    return _channels(call, CHANNEL, args)


@command(
    "pubsub|shardchannels",
    "[pattern]",
    -2,
    _INSPECTS,
    about="List shard channels with subscribers.",
)
def pubsub_shardchannels(call: Call, args: list[bytes]) -> Reply:
    return _channels(call, SHARD, args)


@command(
    "pubsub|numsub",
    "[channel [channel ...]]",
    -2,
    _INSPECTS,
    about="Count the subscribers of channels.",
)
def pubsub_numsub(call: Call, args: list[bytes]) -> Reply:
    return _counts(call, CHANNEL, args[2:])


@command(
    "pubsub|shardnumsub",
    "[shardchannel [shardchannel ...]]",
    -2,
    _INSPECTS,
    about="Count the subscribers of shard channels.",
)
def pubsub_shardnumsub(call: Call, args: list[bytes]) -> Reply:
    return _counts(call, SHARD, args[2:])


@command("pubsub|numpat", "", 2, _INSPECTS, about="Count the patterns that have subscribers.")
def pubsub_numpat(call: Call, args: list[bytes]) -> Reply:
    return call.service(Broker).name_count(PATTERN)


def _subscribe(call: Call, kind: int, args: list[bytes]) -> Reply:
    return Several(call.service(Broker).subscribe(call.client, kind, args[1:]))


def _unsubscribe(call: Call, kind: int, args: list[bytes]) -> Reply:
    confirmations = Several(call.service(Broker).unsubscribe(call.client, kind, args[1:]))
    if call.depth > 1:
        return confirmations
    # As a reply it would overtake messages that another worker has just left for this client.
    call.client.push(confirmations)
    return NO_REPLY


def _publish(call: Call, kind: int, name: bytes, channel: bytes, message: bytes) -> int:
    broker = call.service(Broker)
    if call.engine.journal.has_follower():
        call.add_effect(call.db, [name, channel, message])
    elif call.depth == 1 and not call.owes:
        return broker.publish_now(kind, channel, message)
    return broker.publish(call, kind, channel, message)


def _channels(call: Call, kind: int, args: list[bytes]) -> Reply:
    pattern = optional_last(args, 2)
    matches = matcher(b"*" if pattern is None else pattern)
    return [name for name in call.service(Broker).names(kind) if matches(name)]


def _counts(call: Call, kind: int, names: list[bytes]) -> Reply:
    broker = call.service(Broker)
    reply: list[Reply] = []
    for name in names:
        reply += [name, broker.subscriber_count(kind, name)]
    return reply
