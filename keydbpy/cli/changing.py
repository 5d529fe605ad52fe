"""Stores and removes several jobs, and loads their libraries: all of it or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import redis

from keydbpy.cli.definition import Definition
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import decoded
from keydbpy.cli.remote import Remote

# A transaction would keep its other changes if one job were refused, so a script first tries
# each definition with the NX or XX that makes it change nothing. KEYS are the jobs to store and
# then those to remove. ARGV is "check" or "commit", then a count and that many words a job.
_CHANGE = """
local definitions, at = {}, 2
while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    definitions[#definitions + 1] = {unpack(ARGV, at + 1, last)}
    at = last + 1
end
local kinds, verbs, refusals = {}, {}, {}
for i, name in ipairs(KEYS) do
    local cause
    kinds[i] = redis.call('TYPE', name).ok
    if not definitions[i] then
        if not redis.acl_check_cmd('DEL', name) then cause = 'this user may not remove it' end
    elseif kinds[i] ~= 'cron' and kinds[i] ~= 'none' then
        cause = 'that key holds a ' .. kinds[i] .. ', which a job would replace'
    else
        local never = kinds[i] == 'none' and 'XX' or 'NX'
        local may_set = redis.acl_check_cmd('JOB', 'SET', name, unpack(definitions[i]))
        verbs[i] = may_set and 'SET' or 'SCHEDULE'
        local reply = redis.pcall('JOB', verbs[i], name, never, unpack(definitions[i]))
        cause = type(reply) == 'table' and reply.err
    end
    if cause then refusals[#refusals + 1] = {name, cause} end
end
if ARGV[1] == 'commit' and #refusals == 0 then
    for i, name in ipairs(KEYS) do
        if definitions[i] then
            redis.call('JOB', verbs[i], name, unpack(definitions[i]))
        elseif kinds[i] == 'cron' then
            redis.call('DEL', name)
        end
    end
end
return refusals
"""
# A job that runs meanwhile changes its key, and so spoils a transaction that watches it.
_MOST_TRIES = 50


class RefusedError(CliError):
    def __init__(self, refusals: Mapping[tuple[str, bytes], str]) -> None:
        """The causes are by ("job", name) or ("library", name)."""
        self.about = list(refusals)
        lines = [
            f"{kind} '{decoded(name)}': {cause.removeprefix('ERR ')}"
            for (kind, name), cause in refusals.items()
        ]
        super().__init__(lines, Exit.REFUSED)


@dataclass(frozen=True)
class Change:
    store: Sequence[Definition] = ()
    remove: Sequence[bytes] = ()
    # By name, the code to load and the code that it replaces.
    libraries: Mapping[bytes, bytes] = field(default_factory=dict)
    replaced: Mapping[bytes, bytes] = field(default_factory=dict)
    # Jobs that stay as they are, and must still find their functions.
    kept: Sequence[Definition] = ()

    def check(self, remote: Remote) -> None:
        """Raises `RefusedError` if the server would not accept all of it."""
        callers = [job for job in self.kept if job.function and self.replaced]
        replace(self, store=[*self.store, *callers])._make(remote.client, commit=False)

    def commit(self, remote: Remote) -> None:
        """Raises `RefusedError`."""
        if self.libraries:
            self.check(remote)
        self._make(remote.client, commit=True)

    @property
    def _names(self) -> list[bytes]:
        return [*(definition.name for definition in self.store), *self.remove]

    def _make(self, client: Any, commit: bool) -> None:
        if not self._names and not self.libraries:
            return
        try:
            client.eval("return 1", 0)
        except redis.exceptions.NoPermissionError:
            if self.libraries:
                raise
            self._without_lua(client, commit)
        else:
            self._with_lua(client, commit)

    def _with_lua(self, client: Any, commit: bool) -> None:
        """A script cannot load a library, so a check loads it and puts the old one back."""
        words: list[bytes | str | int] = ["commit" if commit else "check"]
        for definition in self.store:
            own = definition.words()
            words += [len(own), *own]
        requests = client.pipeline(transaction=bool(self.libraries))
        _queue_swap(requests, self.replaced, self.libraries)
        requests.eval(_CHANGE, len(self._names), *self._names, *words)
        if not commit:
            _queue_swap(requests, self.libraries, self.replaced)
        replies = requests.execute(raise_on_error=False)[len(self.replaced) :]
        *loads, jobs = replies[: len(self.libraries) + 1]
        if isinstance(jobs, Exception):
            raise jobs
        refusals = _errors("library", list(self.libraries), loads)
        refusals = refusals or {("job", name): decoded(cause) for name, cause in jobs}
        if refusals:
            raise RefusedError(refusals)

    def _without_lua(self, client: Any, commit: bool) -> None:
        """The script's steps as transactions, for a user who may schedule but not send Lua."""
        for _ in range(_MOST_TRIES):
            try:
                with client.pipeline() as requests:
                    kinds = self._watch(client, requests)
                    for definition, kind in zip(self.store, kinds, strict=False):
                        never = "XX" if kind == b"none" else "NX"
                        _queue_schedule(requests, definition, never)
                    self._execute(requests)
                    if commit:
                        kinds = self._watch(client, requests)
                        for definition in self.store:
                            _queue_schedule(requests, definition)
                        for name, kind in zip(self.remove, kinds[len(self.store) :], strict=True):
                            if kind == b"cron":
                                requests.delete(name)
                        self._execute(requests)
                return
            except redis.WatchError as error:
                if not str(error).startswith("Watched variable changed"):
                    raise redis.ConnectionError(str(error)) from None
        raise CliError("the jobs keep changing; pause them, or allow this user EVAL", Exit.REFUSED)

    def _watch(self, client: Any, requests: Any) -> list[bytes]:
        """Begins a transaction, and returns the keys' types."""
        requests.watch(*self._names)
        asking = client.pipeline(transaction=False)
        for name in self._names:
            asking.type(name)
        kinds: list[bytes] = asking.execute()
        refusals = {
            ("job", definition.name): f"that key holds a {decoded(kind)}, which a job would replace"
            for definition, kind in zip(self.store, kinds, strict=False)
            if kind not in (b"cron", b"none")
        }
        if refusals:
            raise RefusedError(refusals)
        requests.multi()
        return kinds

    def _execute(self, requests: Any) -> None:
        if refusals := _errors("job", self._names, requests.execute(raise_on_error=False)):
            raise RefusedError(refusals)


def _queue_swap(requests: Any, old: Mapping[bytes, bytes], new: Mapping[bytes, bytes]) -> None:
    """All go before any comes, so that a function may move from one library to another."""
    for name in old:
        requests.execute_command("FUNCTION", "DELETE", name)
    for code in new.values():
        requests.execute_command("FUNCTION", "LOAD", code)


def _queue_schedule(requests: Any, definition: Definition, *condition: str) -> None:
    requests.execute_command("JOB", "SCHEDULE", definition.name, *condition, *definition.words())


def _errors(kind: str, names: list[bytes], replies: list[Any]) -> dict[tuple[str, bytes], str]:
    pairs = zip(names, replies, strict=False)
    return {(kind, name): str(reply) for name, reply in pairs if isinstance(reply, Exception)}
