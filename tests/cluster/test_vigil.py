import pytest

from keydbpy.cluster.listeners import Listeners
from keydbpy.cluster.vigil import Vigil
from keydbpy.engine.engine import Engine
from keydbpy.observe.pause import Pauses
from tests.simulation.bus import Buses


@pytest.mark.parametrize("outcome", ["kept", "replaced", "cut off"])
def test_writes_wait_from_a_long_silence_until_the_node_knows_its_place(outcome):
    world = Buses()
    host = world.form(3, 3 if outcome == "replaced" else 0)[0]
    engine, listeners = Engine(host.config, host.clock), Listeners()
    vigil = Vigil(listeners, Pauses(engine), host.clock, host.config)

    def holds_after_a_turn():
        world.turn()
        listeners.view = host.topology.view(host.is_up)
        host.order(lambda operator: vigil.tick(host.bus))
        return engine.status.is_held

    assert not holds_after_a_turn()
    world.partition(host)
    host.station.node = None
    for silence_ms, is_held in ((1900, False), (4000, True)):
        world.run_for(silence_ms)
        vigil.watch()
        assert engine.status.is_held == is_held
    host.station.node = host
    if outcome != "cut off":
        world.partition()
    assert holds_after_a_turn()
    assert any(not holds_after_a_turn() for _ in range(50))
    is_serving = listeners.view.is_up and listeners.view.own_slots != 0
    assert is_serving == (outcome == "kept")
