"""Runs a job's script, with the job's database, rights and time limit."""

from typing import Final, cast

from keydbpy.config.settings.cron import CRON_JOB_TIMEOUT
from keydbpy.cron.rights import script_refusal
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import UNSET, Plan
from keydbpy.engine.call import Call
from keydbpy.engine.client import User
from keydbpy.engine.engine import Engine
from keydbpy.protocol.replies import CommandError, Reply
from keydbpy.scripting.programs import Function, Script, script_of
from keydbpy.scripting.service import Scripting


class Launcher:
    """Used under the script lock, so one client serves every job."""

    def __init__(self, engine: Engine) -> None:
        self.client: Final = engine.new_client("job")
        self.client.address = "job"
        # After `launch`: whether the server's state stopped the script before its first write.
        self.refused = False
        self._scripting: Final = engine.service(Scripting)
        self._timeout = 0
        engine.config.watch(CRON_JOB_TIMEOUT, self._set_timeout)

    def launch(
        self, call: Call, name: bytes, job: Job, owner: User, user: User, due: int, attempt: int
    ) -> Reply:
        """`user` has the rights of `owner`, or fewer. A failure is an `ErrorReply`."""
        client = self.client
        self.refused = False
        if not owner.unrestricted:
            client.stand_for(name, call.db, user)
            refusal = script_refusal(owner, client, name, job)
            if refusal is not None:
                return refusal
        plan = job.plan
        try:
            program = self._program(plan)
        except CommandError as error:
            return error.reply()
        timeout = self._timeout if plan.timeout == UNSET else plan.timeout
        reply = self._scripting.run_job(
            call, client, user, program, job.keys, job.args, name, due, attempt, timeout
        )
        # Most scripts of jobs return nothing, and a refusal is an error.
        self.refused = reply is not None and self._scripting.refused
        return reply

    def _program(self, plan: Plan) -> Script | Function:
        if plan.is_function:
            return self._scripting.function(plan.code)
        if plan.script is None:
            plan.script = script_of(plan.code)
        return cast(Script, plan.script)

    def _set_timeout(self, milliseconds: int) -> None:
        self._timeout = milliseconds
