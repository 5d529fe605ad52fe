"""Brings the keys of a pipeline's next requests into the processor's cache, all together.

Only compiled code can. `prefetching.pyx` replaces this file there.
"""

from keydbpy.engine.client import Client
from keydbpy.engine.dispatcher import Dispatcher


def prefetch_keys(dispatcher: Dispatcher, client: Client, requests: list[list[bytes]]) -> None:
    """It changes nothing, and waits for nothing: a stripe that is in use is left out."""
