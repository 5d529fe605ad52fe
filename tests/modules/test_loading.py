import pytest

from keydbpy.modules import native
from tests.support.servers import KEYDBPY
from tests.support.wire import Wire


def refusal(server):
    assert server.process.wait() == 1
    return server.log()


@pytest.mark.compiled
@pytest.mark.parametrize(
    "flags, reason",
    [
        (["refuse"], "its OnLoad failed"),
        (["fork"], "the module API's Fork is not available on this server"),
        (["--example.step", "13"], "could not set example.step: unlucky"),
        (["--example.stride", "1"], "unknown setting 'example.stride': no loaded module has it"),
    ],
)
def test_a_module_that_does_not_load_stops_the_start(start_hosting, flags, reason):
    assert reason in refusal(start_hosting(*flags, wait=False))


def test_a_missing_library_or_an_uncompiled_build_stops_the_start(start_server):
    reason = "absent.so: cannot open" if native.IS_COMPILED else "modules need the compiled build"
    assert reason in refusal(start_server("--loadmodule", "absent.so", wait=False))


@pytest.mark.compiled
def test_a_config_file_loads_a_module_and_keeps_its_settings(start_server, example, tmp_path):
    file = tmp_path / "keydbpy.conf"
    lines = ["Example.Step 2", f'LoadModule "{example}" word', "user u on nopass ~* +ex.add"]
    file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    server = start_server(program=[*KEYDBPY, str(file)])
    send = Wire(server)
    assert "<example> started with 1 argument(s)" in server.log()
    assert send("ex.add t 1") == ":2"
    assert send("CONFIG SET example.step 4") == send("CONFIG REWRITE") == "+OK"
    server.kill()
    assert Wire(server.start())("ex.add other 1") == ":4"


@pytest.mark.compiled
def test_a_bad_setting_is_reported_with_its_own_line(start_server, example, tmp_path):
    file = tmp_path / "keydbpy.conf"
    file.write_text(f'loadmodule "{example}"\n\nexample.step many\n')
    assert "line 3" in refusal(start_server(program=[*KEYDBPY, str(file)], wait=False))


@pytest.mark.compiled
def test_a_module_with_a_json_command_replaces_all_that_are_built_in(start_hosting):
    send = Wire(start_hosting(mode=["json"]))
    send("ex.add t 7")
    assert send("JSON.GET t") == ":7"
    assert send("JSON.SET d . 1").startswith("-ERR unknown command")
    assert send("ACL CAT json") == []
    assert send("INFO json_core_metrics") == ""
