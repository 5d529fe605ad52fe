"""The ways in which the command ends badly."""

from enum import IntEnum


class Exit(IntEnum):
    REFUSED = 1
    MISTAKE = 2
    UNREACHABLE = 3
    NO_SUCH_JOB = 4
    INTERRUPTED = 130


class CliError(Exception):
    """Its message is one line for the user."""

    def __init__(self, message: str, status: Exit = Exit.MISTAKE) -> None:
        super().__init__(message)
        self.status = status
