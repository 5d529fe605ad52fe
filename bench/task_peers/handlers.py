"""The functions that bench/tasks.py gives a runner, and Celery."""

import os
import time
from functools import cache


@cache
def _arrivals():
    return os.open("arrivals", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def note_slot(due):
    os.write(_arrivals(), f"{due} {time.time() * 1000}\n".encode())


def note(run):
    note_slot(run.due)


def nothing(run):
    pass
