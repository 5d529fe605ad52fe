import re
import runpy

from keydbpy.config.config import Config
from keydbpy.config.loading import load_arguments
from tests.support.servers import KEYDBPY, ROOT

SAMPLE = ROOT / "docs" / "examples" / "keydbpy.conf"


def test_the_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "settings_list.py"))
    assert tool["PAGE"].read_text() == tool["render"](), "run tools/settings_list.py"


def test_the_sample_file_starts_a_server(start_server):
    r = start_server(program=[*KEYDBPY, str(SAMPLE)]).client()
    assert r.config_get("save") == {"save": "3600 1 300 100"}


def test_the_examples_in_the_sample_file_are_valid_lines(tmp_path):
    path = tmp_path / "all.conf"
    path.write_text(
        re.sub(r"(?m)^# (?=[a-z][a-z-]+ [^\n]*[^.;\n]$)(?!with )", "", SAMPLE.read_text())
    )
    config = Config()
    load_arguments(config, [str(path)])
    assert config.rendered(config.settings["tls-port"]) == "6380"
    assert len(config.user_lines) == 1


def test_the_limits_page_gives_the_defaults_of_the_settings_that_it_names():
    settings = Config().settings
    text = (ROOT / "docs" / "limits.md").read_text()
    stated = re.findall(r"`([a-z-]+)`, ([\d,]*\d)(?: (MB|GB|s)\b)?", text)
    assert len(stated) > 10
    for name, number, unit in stated:
        value = int(number.replace(",", "")) * {"MB": 2**20, "GB": 2**30}.get(unit, 1)
        assert settings[name].default in ((value, value * 1000) if unit == "s" else (value,)), name
