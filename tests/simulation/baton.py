"""Real threads that run one at a time, and change places where a seed says so."""

import threading
from random import Random

from shards.clock import Clock

START_US = 1_800_000_000_000_000


class Baton:
    """The thread that makes it has it first."""

    def __init__(self, seed):
        self.passes = 0
        self._chance = Random(seed)
        self._turns = {threading.current_thread(): threading.Semaphore(0)}
        self._threads = []
        self._over = False

    def start(self, step):
        """A thread that calls `step` again and again."""

        def run():
            self._turns[thread].acquire()
            while not self._over:
                step()
                self.pass_on()

        thread = threading.Thread(target=run, daemon=True)
        self._turns[thread] = threading.Semaphore(0)
        self._threads.append(thread)
        thread.start()

    def pass_on(self):
        me, heir = threading.current_thread(), self._chance.choice(list(self._turns))
        if heir is not me and not self._over:
            self.passes += 1
            self._turns[heir].release()
            self._turns[me].acquire()

    def stop(self):
        """The threads go on freely to the end of their steps."""
        self._over = True
        for thread in self._threads:
            self._turns[thread].release()
        for thread in self._threads:
            thread.join(10)


class PreemptingClock(Clock):
    """Time passes whenever it is read, and the reader may lose the baton there.

    The server reads it at each turn, unit and command, and all through a script.
    """

    def __init__(self, baton, seed):
        self.microseconds = 0
        # Asked whether the current thread may be interrupted.
        self.may_preempt = lambda: False
        self._baton = baton
        self._chance = Random(seed)

    def now_ms(self):
        return (START_US + self.microseconds) // 1000

    def now_us(self):
        self._tick()
        return START_US + self.microseconds

    def monotonic(self):
        self._tick()
        return self.microseconds / 1e6

    def _tick(self):
        self.microseconds += self._chance.randrange(200)
        if self._chance.random() < 0.2 and self.may_preempt():
            self._baton.pass_on()
