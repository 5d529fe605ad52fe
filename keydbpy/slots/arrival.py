"""What the target of a `MIGRATE` knows of the connection that brings a held slot's keys."""

from typing import Final

from keydbpy.engine.client import Client
from keydbpy.protocol.replies import CommandError


class Term:
    """One hold on a slot, from its start to its end."""

    def __init__(self, slot: int) -> None:
        self.slot: Final = slot
        self.is_over = False


class Arrival:
    """An extension of that client."""

    def __init__(self) -> None:
        self.term: Term | None = None
        # Then clients use the copies that are here, and not the sender's.
        self.is_owned_here = False


def is_bringing(client: Client, slot: int) -> bool:
    arrival = client.existing_extension(Arrival)
    return arrival is not None and arrival.term is not None and arrival.term.slot == slot


def check_in_time(client: Client) -> None:
    """For one that is bringing keys. Its sender may have given up long ago, and jobs run since."""
    term = client.extension(Arrival).term
    if term is None or term.is_over:
        raise CommandError("ERR the slot's move has ended meanwhile")
