"""The jobs of one database of a server."""

from collections.abc import Sequence
from typing import Any

import redis

from keydbpy.cli.definition import Definition
from keydbpy.cli.failures import CliError, Exit
from keydbpy.cli.output import decoded

Fields = dict[str, Any]

_PAGE = 500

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
local kinds = {}
for i, name in ipairs(KEYS) do
    kinds[i] = redis.call('TYPE', name).ok
    if not definitions[i] then
        if not redis.acl_check_cmd('DEL', name) then return {i, 'this user may not remove it'} end
    elseif kinds[i] ~= 'cron' and kinds[i] ~= 'none' then
        return {i, 'that key holds a ' .. kinds[i] .. ', which a job would replace'}
    else
        local never = kinds[i] == 'none' and 'XX' or 'NX'
        local reply = redis.pcall('JOB', 'SET', name, never, unpack(definitions[i]))
        if type(reply) == 'table' and reply.err then return {i, reply.err} end
    end
end
if ARGV[1] == 'commit' then
    for i, name in ipairs(KEYS) do
        if definitions[i] then
            redis.call('JOB', 'SET', name, unpack(definitions[i]))
        elseif kinds[i] == 'cron' then
            redis.call('DEL', name)
        end
    end
end
"""


class RefusedJobError(CliError):
    def __init__(self, name: bytes, reason: bytes) -> None:
        message = f"job '{decoded(name)}': {decoded(reason).removeprefix('ERR ')}"
        super().__init__(message, Exit.REFUSED)


class Remote:
    def __init__(self, client: redis.Redis) -> None:
        self._client: Any = client

    def job(self, *words: bytes | str | int) -> Any:
        return self._client.execute_command("JOB", *words)

    def now(self) -> int:
        """The server's clock, in Unix ms."""
        seconds, microseconds = self._client.time()
        return int(seconds * 1000 + microseconds // 1000)

    def figures(self, *sections: str) -> Fields:
        return dict(self._client.info(*sections))

    def names(self, pattern: bytes = b"*", state: str | None = None) -> list[bytes]:
        filters: list[bytes | str] = ["MATCH", pattern, *(["STATE", state] if state else [])]
        names: set[bytes] = set()
        cursor = 0
        while True:
            cursor, page = self.job("LIST", cursor, "COUNT", _PAGE, *filters)
            names.update(page)
            if int(cursor) == 0:
                return sorted(names)

    def infos(self, names: Sequence[bytes]) -> list[Fields]:
        """JOB INFO of those names that are jobs now."""
        found = []
        for start in range(0, len(names), _PAGE):
            pipeline = self._client.pipeline(transaction=False)
            for name in names[start : start + _PAGE]:
                pipeline.execute_command("JOB", "INFO", name)
            for reply in pipeline.execute(raise_on_error=False):
                if isinstance(reply, list):
                    found.append(_fields(reply))
                elif reply is not None and not str(reply).startswith("WRONGTYPE"):
                    raise reply
        return found

    def info(self, name: bytes) -> Fields:
        found = self.infos([name])
        if not found:
            raise CliError(f"there is no job '{decoded(name)}'", Exit.NO_SUCH_JOB)
        return found[0]

    def history(self, name: bytes) -> list[Fields]:
        """A job that has ended keeps its history for a while."""
        try:
            return [_fields(run) for run in self.job("HISTORY", name)]
        except redis.ResponseError as error:
            if str(error).startswith("WRONGTYPE"):
                return []
            raise

    def change(self, store: list[Definition], remove: list[bytes], commit: bool = True) -> None:
        """All or nothing. Without `commit` the server only checks that it would accept all."""
        names = [definition.name for definition in store] + remove
        if not names:
            return
        words: list[bytes | str | int] = ["commit" if commit else "check"]
        for definition in store:
            own = definition.words()
            words += [len(own), *own]
        refusal = self._client.eval(_CHANGE, len(names), *names, *words)
        if refusal is not None:
            raise RefusedJobError(names[refusal[0] - 1], refusal[1])


def _fields(flat: list[Any]) -> Fields:
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
