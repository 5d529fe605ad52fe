"""What the target of a `MIGRATE` knows of the connection that brings a held slot's keys."""

from keydbpy.engine.client import Client
from keydbpy.engine.routes import NO_SLOT


class Arrival:
    """An extension of that client."""

    def __init__(self) -> None:
        self.slot = NO_SLOT


def is_bringing(client: Client, slot: int) -> bool:
    arrival = client.existing_extension(Arrival)
    return arrival is not None and arrival.slot == slot
