"""Runs a job's script, with the job's database, rights and time limit."""

from typing import Final

from keydbpy.cron.exclusions import local_date_and_time
from keydbpy.cron.rights import owner_refusal
from keydbpy.cron.settings import CronSettings
from keydbpy.datatypes.job import Job
from keydbpy.datatypes.job_plan import Plan
from keydbpy.engine.call import Call
from keydbpy.engine.client import Client, User
from keydbpy.protocol.replies import CommandError, Reply
from keydbpy.scripting.programs import Program, script_of
from keydbpy.scripting.run import JobContext
from keydbpy.scripting.runner import ScriptRunner


class Launcher:
    """For one thread, whose jobs all use one client."""

    def __init__(self, client: Client, scripts: ScriptRunner, settings: CronSettings) -> None:
        self.client: Final = client
        client.address = "job"
        # After `launch`: whether the server's state stopped the script before its first write.
        self.refused = False
        # And whether its time limit or JOB KILL ended it, and JOB PAUSE came meanwhile.
        self.stopped = False
        self.is_to_pause = False
        self._scripts: Final = scripts
        self._settings: Final = settings

    def locks_for(self, plan: Plan) -> int:
        """What a run needs besides its keys' stripes."""
        if plan.is_task:
            return 0
        try:
            program = self._program(plan)
        except CommandError:
            return 0
        return self._scripts.locks_for(program, self.client)

    def launch(
        self, call: Call, name: bytes, job: Job, owner: User, user: User, due: int, attempt: int
    ) -> Reply:
        """`user` has the rights of `owner`, or fewer. A failure is an `ErrorReply`."""
        client = self.client
        client.stand_for(name, call.db, user)
        self.refused = self.stopped = False
        if not owner.unrestricted:
            refusal = owner_refusal(owner, client, name, job)
            if refusal is not None:
                return refusal
        plan = job.plan
        try:
            program = self._program(plan)
        except CommandError as error:
            # Its function may be loaded again, as its user may be made again.
            self.refused = plan.is_function
            return error.reply()
        timeout = self._settings.job_timeout if plan.timeout < 0 else plan.timeout
        context = JobContext(name, call.db, due, attempt, plan.zone, local_date_and_time)
        reply = self._scripts.run(client, program, job.keys, job.args, context, timeout)
        self.refused = self._scripts.refused
        self.stopped, self.is_to_pause = context.is_stopped, context.is_to_pause
        return reply

    def _program(self, plan: Plan) -> Program:
        if plan.is_function:
            return self._scripts.function(plan.code)
        script = plan.script
        if not isinstance(script, Program):
            script = plan.script = script_of(plan.code)
        return script
