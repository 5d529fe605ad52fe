"""Publishing and subscribing."""

from functools import partial
from typing import Final

from keydbpy.commands.arguments import optional_last
from keydbpy.engine.call import Call
from keydbpy.engine.command import command
from keydbpy.engine.journal import Journal
from keydbpy.engine.keyspec import Keys
from keydbpy.protocol.glob import matcher
from keydbpy.protocol.replies import NO_REPLY, CommandError, Reply, Several
from keydbpy.pubsub.broker import CHANNEL, PATTERN, SHARD, Broker

_LISTENS: Final = "pubsub noscript loading stale while_subscribed"
_PUBLISHES: Final = "pubsub loading stale fast may_replicate"
_INSPECTS: Final = "pubsub loading stale"
# A shard channel is routed like a key, but is none.
_NOT_KEY: Final = "not_key"


@command(
    "subscribe", "channel [channel ...]", -2, _LISTENS, about="Listen to channels.", uses=(Broker,)
)
def subscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _subscribe(broker, call, CHANNEL, args)


@command(
    "psubscribe",
    "pattern [pattern ...]",
    -2,
    _LISTENS,
    about="Listen to all channels that match patterns.",
    uses=(Broker,),
)
def psubscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _subscribe(broker, call, PATTERN, args)


@command(
    "ssubscribe",
    "shardchannel [shardchannel ...]",
    -2,
    _LISTENS,
    Keys(_NOT_KEY, 1, -1),
    about="Listen to shard channels.",
    uses=(Broker,),
)
def ssubscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    if call.depth > 1:
        raise CommandError("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
    return _subscribe(broker, call, SHARD, args)


@command(
    "unsubscribe", "[channel [channel ...]]", -1, _LISTENS, about="Leave channels.", uses=(Broker,)
)
def unsubscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(broker, call, CHANNEL, args)


@command(
    "punsubscribe", "[pattern [pattern ...]]", -1, _LISTENS, about="Leave patterns.", uses=(Broker,)
)
def punsubscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(broker, call, PATTERN, args)


@command(
    "sunsubscribe",
    "[shardchannel [shardchannel ...]]",
    -1,
    _LISTENS,
    Keys(_NOT_KEY, 1, -1),
    about="Leave shard channels.",
    uses=(Broker,),
)
def sunsubscribe(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _unsubscribe(broker, call, SHARD, args)


@command(
    "publish",
    "channel message",
    3,
    _PUBLISHES,
    about="Send a message to a channel.",
    uses=(Broker, Journal),
)
def publish(broker: Broker, journal: Journal, call: Call, args: list[bytes]) -> Reply:
    return _publish(broker, journal, call, CHANNEL, b"PUBLISH", args[1], args[2])


@command(
    "spublish",
    "shardchannel message",
    3,
    _PUBLISHES,
    Keys(_NOT_KEY),
    about="Send a message to a shard channel.",
    uses=(Broker, Journal),
)
def spublish(broker: Broker, journal: Journal, call: Call, args: list[bytes]) -> Reply:
    return _publish(broker, journal, call, SHARD, b"SPUBLISH", args[1], args[2])


@command(
    "pubsub|channels",
    "[pattern]",
    -2,
    _INSPECTS,
    about="List channels with subscribers.",
    uses=(Broker,),
)
def pubsub_channels(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _channels(broker, CHANNEL, args)


@command(
    "pubsub|shardchannels",
    "[pattern]",
    -2,
    _INSPECTS,
    about="List shard channels with subscribers.",
    uses=(Broker,),
)
def pubsub_shardchannels(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _channels(broker, SHARD, args)


@command(
    "pubsub|numsub",
    "[channel [channel ...]]",
    -2,
    _INSPECTS,
    about="Count the subscribers of channels.",
    uses=(Broker,),
)
def pubsub_numsub(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _counts(broker, CHANNEL, args[2:])


@command(
    "pubsub|shardnumsub",
    "[shardchannel [shardchannel ...]]",
    -2,
    _INSPECTS,
    about="Count the subscribers of shard channels.",
    uses=(Broker,),
)
def pubsub_shardnumsub(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return _counts(broker, SHARD, args[2:])


@command(
    "pubsub|numpat",
    "",
    2,
    _INSPECTS,
    about="Count the patterns that have subscribers.",
    uses=(Broker,),
)
def pubsub_numpat(broker: Broker, call: Call, args: list[bytes]) -> Reply:
    return broker.name_count(PATTERN)


def _subscribe(broker: Broker, call: Call, kind: int, args: list[bytes]) -> Reply:
    return Several(broker.subscribe(call.client, kind, args[1:]))


def _unsubscribe(broker: Broker, call: Call, kind: int, args: list[bytes]) -> Reply:
    confirmations = Several(broker.unsubscribe(call.client, kind, args[1:]))
    if call.depth > 1:
        return confirmations
    # As a reply it would overtake messages that another worker has just left for this client.
    call.client.push(confirmations)
    return NO_REPLY


def _publish(
    broker: Broker,
    journal: Journal,
    call: Call,
    kind: int,
    name: bytes,
    channel: bytes,
    message: bytes,
) -> int:
    if broker.relay is not None:
        # The bus reaches this node's replicas too, so the message stays out of their stream.
        if not call.client.replaying:
            call.after_commit(partial(broker.relay, kind, channel, message))
    elif journal.has_follower():
        call.add_effect(call.db, [name, channel, message])
    elif call.depth == 1 and not call.unit.owes:
        return broker.publish_now(kind, channel, message)
    return broker.publish(call, kind, channel, message)


def _channels(broker: Broker, kind: int, args: list[bytes]) -> Reply:
    pattern = optional_last(args, 2)
    matches = matcher(b"*" if pattern is None else pattern)
    return [name for name in broker.names(kind) if matches(name)]


def _counts(broker: Broker, kind: int, names: list[bytes]) -> Reply:
    reply: list[Reply] = []
    for name in names:
        reply += [name, broker.subscriber_count(kind, name)]
    return reply
