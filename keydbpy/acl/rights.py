"""All that the rules say of one user."""

from __future__ import annotations

import copy
import hashlib
import hmac
import re
from typing import Final

from keydbpy.acl.clearance import Clearance
from keydbpy.acl.selector import SYNTAX, Denial, RuleError, Selector
from keydbpy.engine.command import Command

MAX_RULES: Final = 10_000

_DIGEST: Final = re.compile(rb"[0-9a-f]{64}")


class UnclosedSelectorError(RuleError):
    """A rule opens a parenthesis that no later one closes."""


class Rights:
    """Never changed once a user has it: `changed` makes a new one, so readers need no lock."""

    def __init__(self, all_channels: bool = False) -> None:
        self._start_over(all_channels)

    def changed(self, rules: list[bytes], all_channels: bool = False) -> Rights:
        """`all_channels` is what `reset` and a new selector start with."""
        if len(rules) > MAX_RULES:
            raise RuleError(f"More than {MAX_RULES} rules")
        twin = copy.copy(self)
        twin.digests = self.digests.copy()
        twin.selectors = [self.selectors[0].copy(), *self.selectors[1:]]
        for rule in _with_selectors_joined(rules):
            try:
                twin._apply(rule, all_channels)
            except RuleError as error:
                error.rule = rule
                raise
        return twin

    def accepts(self, password: bytes) -> bool:
        digest = _digest(password)
        matches = [hmac.compare_digest(digest, known) for known in self.digests]
        return self.enabled and (self.no_password or any(matches))

    def denial(self, command: Command, args: list[bytes], db: int | None) -> Denial | None:
        """One selector has to allow the whole call."""
        best = None
        for selector in self.selectors:
            denial = selector.denial(command, args, db)
            if denial is None:
                return None
            if best is None or denial.rank > best.rank:
                best = denial
        return best

    def clearance(self) -> Clearance:
        """With a rule on databases, every call is looked at, to follow a transaction's SELECTs."""
        if all(selector.allows_every_database() for selector in self.selectors):
            return self.selectors[0].clearance()
        return Clearance([], [])

    def allows_channel(self, channel: bytes, is_pattern: bool) -> bool:
        return any(selector.allows_channel(channel, is_pattern) for selector in self.selectors)

    def flags(self) -> list[bytes]:
        no_password = [b"nopass"] if self.no_password else []
        return [b"on" if self.enabled else b"off", *no_password, self._payload_flag]

    def rules(self) -> list[bytes]:
        """Rules that give a new user these rights."""
        root, *others = self.selectors
        passwords = [b"#" + digest for digest in self.digests]
        extra = [b"(" + b" ".join(selector.rules()) + b")" for selector in others]
        return self.flags() + passwords + root.rules() + extra

    def _start_over(self, all_channels: bool) -> None:
        self.enabled = False
        self.no_password = False
        self.digests: list[bytes] = []
        self.selectors = [_new_selector(all_channels)]
        # Only shown: every RESTORE payload is checked in full.
        self._payload_flag = b"sanitize-payload"

    def _apply(self, rule: bytes, all_channels: bool) -> None:
        word = rule.lower()
        if word in (b"on", b"off"):
            self.enabled = word == b"on"
        elif word in (b"nopass", b"resetpass"):
            self.no_password = word == b"nopass"
            self.digests = []
        elif word in (b"sanitize-payload", b"skip-sanitize-payload"):
            self._payload_flag = word
        elif word == b"reset":
            self._start_over(all_channels)
        elif word == b"clearselectors":
            del self.selectors[1:]
        elif rule.startswith((b">", b"#", b"<", b"!")):
            self._change_password(rule[:1], rule[1:])
        elif rule.startswith(b"("):
            self.selectors.append(_parse_selector(rule[1:-1], all_channels))
        elif rule:
            self.selectors[0].apply(rule)

    def _change_password(self, sign: bytes, text: bytes) -> None:
        digest = _digest(text) if sign in b"><" else text
        if not _DIGEST.fullmatch(digest):
            raise RuleError(
                "The password hash must be exactly 64 characters and contain only lowercase "
                "hexadecimal characters"
            )
        if sign in b">#":
            self.no_password = False
            if digest not in self.digests:
                self.digests.append(digest)
        elif digest in self.digests:
            self.digests.remove(digest)
        else:
            raise RuleError("The password you are trying to remove from the user does not exist")


def _digest(password: bytes) -> bytes:
    return hashlib.sha256(password).hexdigest().encode()


def _new_selector(all_channels: bool) -> Selector:
    selector = Selector()
    if all_channels:
        selector.apply(b"allchannels")
    return selector


def _parse_selector(text: bytes, all_channels: bool) -> Selector:
    selector = _new_selector(all_channels)
    rules = text.split(maxsplit=MAX_RULES)
    for rule in rules:
        # Read back from a file, such a pattern would close the selector early.
        if rule.endswith(b")"):
            raise RuleError(SYNTAX)
        selector.apply(rule)
    return selector


def _with_selectors_joined(words: list[bytes]) -> list[bytes]:
    """A selector may come as one word or as several."""
    rules: list[bytes] = []
    unclosed: list[bytes] = []
    for word in words:
        if not unclosed and not word.startswith(b"("):
            rules.append(word)
            continue
        unclosed.append(word)
        if word.endswith(b")"):
            rules.append(b" ".join(unclosed))
            unclosed = []
    if unclosed:
        error = UnclosedSelectorError("Unmatched parenthesis in acl selector")
        error.rule = unclosed[0]
        raise error
    return rules
