"""One set of commands, databases, key patterns and channel patterns."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from keydbpy.acl.clearance import Clearance, Matcher
from keydbpy.acl.databases import forbidden_database
from keydbpy.acl.needs import (
    READ,
    WRITE,
    needed_channels,
    needed_keys,
    needs_only_keys,
    option_reading_any_key,
)
from keydbpy.engine import absent
from keydbpy.engine.command import DECLARED, Command
from keydbpy.protocol.glob import MAX_PATTERN, matcher
from keydbpy.protocol.replies import to_text

# In Redis's order, then valkey-json's, and then those that modules add as they load.
CATEGORIES: Final = [
    "keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap",
    "hyperloglog", "geo", "stream", "pubsub", "admin", "fast", "slow", "blocking", "dangerous",
    "connection", "transaction", "scripting", "json",
]  # fmt: skip
# A rule has to survive being written to a file and split at spaces.
UNWRITABLE: Final = re.compile(rb"[\s\0]")
SYNTAX: Final = "Syntax error"

_SYNONYMS: Final = {
    b"allkeys": b"~*",
    b"allchannels": b"&*",
    b"allcommands": b"+@all",
    b"nocommands": b"-@all",
}
# `%RW` alone stands for the empty pattern.
_KEY_RULE: Final = re.compile(rb"(?=.)(?:%([RW]+))?(?:~|$)(.*)", re.IGNORECASE)
_DATABASE_LIST: Final = re.compile(rb"[+-]?[0-9]+(,[+-]?[0-9]+)*")
_MAX_DATABASE: Final = 2**31 - 1
_KEY_PREFIXES: Final = {READ: b"%R~", WRITE: b"%W~", READ | WRITE: b"~"}
_UNKNOWN: Final = "Unknown command or category name in ACL"


class RuleError(Exception):
    """The message is the reason alone: the rule may hold a password."""

    rule = b""


class Denial(NamedTuple):
    """Why a selector refuses a call. Of several, the greatest says most."""

    rank: int
    reason: str
    subject: bytes


class Selector:
    """Changed only while it is being built, before any other thread can see it."""

    def __init__(self) -> None:
        self._commands: set[Command] = set()
        # `+select|0`: commands that are allowed only with one of these first arguments.
        self._first_arguments: dict[Command, frozenset[bytes]] = {}
        # The signs of the command rules that still matter, in order.
        self._command_rules: dict[bytes, bytes] = {b"@all": b"-"}
        self._keys: dict[bytes, tuple[int, Matcher]] = {}
        self._channels: dict[bytes, Matcher] = {}
        self._access_to_any_key = 0
        # None for all of them.
        self._databases: frozenset[int] | None = None

    def copy(self) -> Selector:
        twin = Selector()
        twin._commands = self._commands.copy()
        twin._first_arguments = self._first_arguments.copy()
        twin._command_rules = self._command_rules.copy()
        twin._keys = self._keys.copy()
        twin._channels = self._channels.copy()
        twin._access_to_any_key = self._access_to_any_key
        twin._databases = self._databases
        return twin

    def allows_everything(self) -> bool:
        every_key = self._access_to_any_key == READ | WRITE
        everywhere = every_key and b"*" in self._channels and self._databases is None
        return everywhere and len(self._commands) == len(DECLARED)

    def allows_every_database(self) -> bool:
        return self._databases is None

    def clearance(self) -> Clearance:
        """It knows nothing of databases."""
        patterns = [matches for access, matches in self._keys.values() if access == READ | WRITE]
        every_key = self._access_to_any_key == READ | WRITE
        return Clearance(filter(needs_only_keys, self._commands), None if every_key else patterns)

    def denial(self, command: Command, args: list[bytes], db: int | None) -> Denial | None:
        if self._databases is not None:
            forbidden = forbidden_database(self._databases, command, args, db)
            if forbidden is not None:
                return Denial(-1, "database", forbidden)
        if command not in self._commands and not self._allows_first_argument(command, args):
            return Denial(0, "command", command.name.encode())
        if self._access_to_any_key != READ | WRITE:
            for key, access in needed_keys(command, args):
                if not self._allows_key(key, access):
                    return Denial(1, "key", key)
            option = option_reading_any_key(command, args)
            if option is not None and not self._access_to_any_key & READ:
                return Denial(2, "sort", option)
        for channel in needed_channels(command, args):
            if not self.allows_channel(channel, command.name == "psubscribe"):
                return Denial(3, "channel", channel)
        return None

    def allows_channel(self, channel: bytes, is_pattern: bool) -> bool:
        """A pattern must be one of the selector's own, letter for letter."""
        if b"*" in self._channels:
            return True
        if is_pattern:
            return channel in self._channels
        return any(matches(channel) for matches in self._channels.values())

    def apply(self, rule: bytes) -> None:
        if UNWRITABLE.search(rule) or len(rule) > MAX_PATTERN:
            raise RuleError(SYNTAX)
        rule = _SYNONYMS.get(rule.lower(), rule)
        if rule.lower() == b"resetkeys":
            self._keys = {}
            self._access_to_any_key = 0
        elif rule.lower() == b"resetchannels":
            self._channels = {}
        elif rule.lower() in (b"alldbs", b"resetdbs"):
            self._databases = None if rule.lower() == b"alldbs" else frozenset()
        elif rule.lower().startswith(b"db="):
            self._databases = _parse_databases(rule[3:])
        elif match := _KEY_RULE.fullmatch(rule):
            letters = (match[1] or b"RW").upper()
            self._add_keys(match[2], READ * (b"R" in letters) | WRITE * (b"W" in letters))
        elif rule.startswith(b"&"):
            self._add_channels(rule[1:])
        elif rule.startswith((b"+", b"-")):
            self._change_commands(rule[:1], rule[1:].lower())
        else:
            raise RuleError(SYNTAX)

    def command_rules(self) -> list[bytes]:
        return [sign + name for name, sign in self._command_rules.items()]

    def key_rules(self) -> list[bytes]:
        return [_KEY_PREFIXES[access] + pattern for pattern, (access, _) in self._keys.items()]

    def channel_rules(self) -> list[bytes]:
        return [b"&" + pattern for pattern in self._channels]

    def database_rules(self) -> list[bytes]:
        """None at all where every database is allowed, which older servers can then read."""
        if self._databases is None:
            return []
        numbers = b",".join(b"%d" % db for db in sorted(self._databases))
        return [b"db=" + numbers if numbers else b"resetdbs"]

    def rules(self) -> list[bytes]:
        reset = [] if b"*" in self._channels else [b"resetchannels"]
        places = self.key_rules() + reset + self.channel_rules() + self.database_rules()
        return places + self.command_rules()

    def _allows_first_argument(self, command: Command, args: list[bytes]) -> bool:
        return len(args) > 1 and args[1].lower() in self._first_arguments.get(command, ())

    def _allows_key(self, key: bytes, needed: int) -> bool:
        for access, matches in self._keys.values():
            if access & needed == needed and matches(key):
                return True
        return False

    def _add_keys(self, pattern: bytes, access: int) -> None:
        if pattern in self._keys:
            access |= self._keys[pattern][0]
        if pattern == b"*":
            self._access_to_any_key = access
            if access == READ | WRITE:
                self._keys = {}
        elif self._access_to_any_key == READ | WRITE:
            raise _pointless("keys", "patterns")
        self._keys[pattern] = (access, matcher(pattern))

    def _add_channels(self, pattern: bytes) -> None:
        if pattern == b"*":
            self._channels = {}
        elif b"*" in self._channels:
            raise _pointless("channels", "channels")
        self._channels[pattern] = matcher(pattern)

    def _change_commands(self, sign: bytes, name: bytes) -> None:
        commands = _commands_named(to_text(name))
        if commands is None:
            self._add_first_argument(sign, name)
            commands = []
        for command in commands:
            self._first_arguments.pop(command, None)
            (self._commands.add if sign == b"+" else self._commands.discard)(command)
        self._command_rules = {
            earlier: earlier_sign
            for earlier, earlier_sign in self._command_rules.items()
            if name not in (b"@all", earlier, earlier.partition(b"|")[0])
        }
        self._command_rules[name] = sign

    def _add_first_argument(self, sign: bytes, name: bytes) -> None:
        command_name, _, argument = name.rpartition(b"|")
        command = DECLARED.get(to_text(command_name))
        if command is None or command.has_subcommands or sign == b"-":
            raise RuleError(_UNKNOWN)
        if command.parent is not None:
            raise RuleError("Allowing first-arg of a subcommand is not supported")
        if not argument:
            raise RuleError(SYNTAX)
        self._first_arguments[command] = self._first_arguments.get(command, frozenset()) | {
            argument
        }


def commands_in(category: str) -> list[Command]:
    return [command for command in DECLARED.values() if category in command.categories]


def _commands_named(name: str) -> list[Command] | None:
    if name == "@all":
        return list(DECLARED.values())
    if name.startswith("@") and name[1:] in CATEGORIES:
        return commands_in(name[1:])
    command = DECLARED.get(name)
    if command is not None:
        return [command, *command.subcommands.values()]
    is_absent = name[1:] in absent.CATEGORIES if name.startswith("@") else absent.why_absent(name)
    return [] if is_absent else None


def _parse_databases(text: bytes) -> frozenset[int]:
    if not _DATABASE_LIST.fullmatch(text):
        raise RuleError(SYNTAX)
    words = text.split(b",")
    if any(len(word) > 20 or not 0 <= int(word) <= _MAX_DATABASE for word in words):
        raise RuleError("The provided database ID is out of range")
    return frozenset(map(int, words))


def _pointless(kind: str, items: str) -> RuleError:
    return RuleError(
        f"Adding a pattern after the * pattern (or the 'all{kind}' flag) is not valid and does "
        f"not have any effect. Try 'reset{kind}' to start with an empty list of {items}"
    )
