"""Which sequence of writes made this server's data."""

from random import Random

NO_ID = b"0" * 40


def random_id(chance: Random) -> bytes:
    return chance.randbytes(20).hex().encode()


class History:
    """One id and offset always mean one data set. Changed with every lock held.

    So only one server ever adds to a history, and only until it stops or is demoted: whoever
    goes on from there, after a promotion or a restart, branches off under a new id.
    """

    def __init__(self, first_id: bytes) -> None:
        self.id = first_id
        # This history was that one, up to and including this offset.
        self.parent = NO_ID
        self.branched_at = -1

    def replace(self, new_id: bytes) -> None:
        self.id = new_id
        self.parent = NO_ID
        self.branched_at = -1

    def branch(self, new_id: bytes, offset: int) -> None:
        self.parent = self.id
        self.branched_at = offset
        self.id = new_id

    def passes_through(self, other_id: bytes, offset: int) -> bool:
        return other_id == self.id or (other_id == self.parent and offset <= self.branched_at)
