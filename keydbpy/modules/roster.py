"""The modules that are loaded."""

from dataclasses import dataclass, field
from typing import Final


@dataclass(eq=False)
class Module:
    path: str
    arguments: list[bytes]
    # The module gives these as it loads.
    name: str = ""
    version: int = 0
    options: int = 0
    commands: list[str] = field(default_factory=list)
    is_loading: bool = True


# It changes only before the server starts.
LOADED: Final[list[Module]] = []


def listed() -> list[dict[str, object]]:
    """As `MODULE LIST` and `HELLO` give them."""
    return [
        {"name": module.name, "ver": module.version, "path": module.path, "args": module.arguments}
        for module in LOADED
    ]
