"""Import mode, in which a tool copies another server's writes here, its expiries included."""

from keydbpy.config.settings.observation import IMPORT_MODE
from keydbpy.engine.engine import Engine
from keydbpy.engine.status import Hold


def watch_import_mode(engine: Engine) -> None:
    def apply(importing: bool) -> None:
        engine.status.set(Hold.PAUSE, importing, "import")
        if not importing:
            for client in engine.clients.all():
                client.importing = False

    engine.config.watch(IMPORT_MODE, apply)
