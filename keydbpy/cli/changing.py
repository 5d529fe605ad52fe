"""Stores and removes several jobs, and loads their libraries: all of it or nothing.

In a cluster no step spans hash slots. There all is checked first, and then each change is a step.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import redis
from redis.crc import key_slot

from keydbpy.cli.clustered import ClusterRemote
from keydbpy.cli.definition import Definition
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.nodes import Request
from keydbpy.cli.output import decoded
from keydbpy.cli.remote import PAGE, Remote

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
    if cause and cause:find('^TRYAGAIN ') then return redis.error_reply(cause) end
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
_CROSS_SLOT = "its name and its keys must share a {tag}, to be in the same slot"


class RefusedError(CliError):
    def __init__(self, refusals: Mapping[tuple[str, bytes], str]) -> None:
        """The causes are by ("job", name) or ("library", name)."""
        self.about = list(refusals)
        self.causes = list(refusals.values())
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
        whole = replace(self, store=[*self.store, *callers])
        if isinstance(remote, ClusterRemote):
            whole._check_by_steps(remote)
        else:
            whole._make(remote.client, commit=False)

    def commit(self, remote: Remote) -> None:
        """Raises `RefusedError`, or in a cluster `CliError` if only a part has been made."""
        if self.libraries or isinstance(remote, ClusterRemote):
            self.check(remote)
        if isinstance(remote, ClusterRemote):
            self._commit_by_steps(remote)
        else:
            self._make(remote.client, commit=True)

    @property
    def size(self) -> int:
        return len(self.store) + len(self.remove) + len(self.libraries)

    @property
    def _names(self) -> list[bytes]:
        return [*(definition.name for definition in self.store), *self.remove]

    def _make(self, client: Any, commit: bool) -> None:
        if not self.size:
            return
        if self._may_send_lua(client):
            self._with_lua(client, commit)
        else:
            self._without_lua(client, commit)

    def _may_send_lua(self, client: Any) -> bool:
        try:
            client.eval("return 1", 0)
        except redis.exceptions.NoPermissionError:
            if self.libraries:
                raise
            return False
        return True

    def _script(self, commit: bool) -> list[bytes | str | int]:
        words: list[bytes | str | int] = ["EVAL", _CHANGE, len(self._names), *self._names]
        words.append("commit" if commit else "check")
        for definition in self.store:
            own = definition.words()
            words += [len(own), *own]
        return words

    def _with_lua(self, client: Any, commit: bool) -> None:
        """A script cannot load a library, so a check loads it and puts the old one back."""
        requests = client.pipeline(transaction=bool(self.libraries))
        _queue_swap(requests, self.replaced, self.libraries)
        requests.execute_command(*self._script(commit))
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

    def _check_by_steps(self, remote: ClusterRemote) -> None:
        if self.libraries:
            loads = Change(libraries=self.libraries)
            remote.gather(lambda node: loads._on_node(node.client, commit=False))
        outcomes = dict(self._steps(remote, commit=False))
        errors = {name: error for name, error in outcomes.items() if error}
        # A node looks at this only as it stores a job.
        for job in self.store:
            if any(key_slot(key) != key_slot(job.name) for key in job.keys):
                errors[job.name] = redis.ResponseError(_CROSS_SLOT)
        for error in errors.values():
            if isinstance(error, redis.ConnectionError):
                raise error
        if errors:
            raise RefusedError({("job", name): str(error) for name, error in errors.items()})

    def _commit_by_steps(self, remote: ClusterRemote) -> None:
        lines, unreachable, made = [], False, 0
        try:
            if self.libraries:
                loads = Change(libraries=self.libraries)
                remote.gather(lambda node: loads._on_node(node.client, commit=True))
                made = len(self.libraries)
            for name, error in Change(self.store, self.remove)._steps(remote, commit=True):
                if error is None:
                    made += 1
                elif self.size > 1:
                    lines.append(f"job '{decoded(name)}': {error}")
                    unreachable |= isinstance(error, redis.ConnectionError)
                elif isinstance(error, redis.ResponseError):
                    raise RefusedError({("job", name): str(error)})
                else:
                    raise error
        except (redis.RedisError, RefusedError) as error:
            if self.size == 1 and not self.libraries:
                raise
            lines.append(str(error))
            unreachable |= isinstance(error, redis.ConnectionError)
        if lines:
            summary = (
                f"{made} of {self.size} changes are known to be made; repeat this for the rest"
            )
            raise CliError([summary, *lines], Exit.UNREACHABLE if unreachable else Exit.REFUSED)

    def _steps(
        self, remote: ClusterRemote, commit: bool
    ) -> Iterator[tuple[bytes, Exception | None]]:
        """Each job's name, with what went wrong. A check of a function needs the new libraries."""
        nodes, scripted = remote.nodes, []
        has_lua = nodes.on_any(lambda address: self._may_send_lua(nodes.client(address, True)))
        steps = [
            Change([job], libraries=self.libraries if job.function else {}) for job in self.store
        ]
        for step in steps + [Change(remove=[name]) for name in self.remove]:
            [name] = step._names
            if has_lua and not step.libraries:
                scripted.append(Request(name, step._script(commit)))
                continue
            try:
                nodes.at(name, partial(step._on_node, commit=commit), only_reads=not commit)
            except RefusedError as error:
                yield name, redis.ResponseError(error.causes[0])
            except redis.RedisError as error:
                yield name, error
            else:
                yield name, None
        for start in range(0, len(scripted), PAGE):
            requests = scripted[start : start + PAGE]
            for request, reply in zip(requests, nodes.send(requests, not commit), strict=True):
                if isinstance(reply, Exception):
                    yield request.key, reply
                else:
                    yield request.key, redis.ResponseError(decoded(reply[0][1])) if reply else None

    def _on_node(self, client: Any, commit: bool) -> None:
        """Each node has libraries of its own to replace."""
        loaded = code_by_name(Remote(client)) if self.libraries else {}
        replaced = {name: loaded[name] for name in self.libraries if name in loaded}
        replace(self, replaced=replaced)._make(client, commit)


def code_by_name(node: Remote) -> dict[bytes, bytes]:
    return {library["library_name"]: library["library_code"] for library in node.libraries()}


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
