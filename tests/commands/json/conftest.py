import pytest

from tests.support.manual_engine import ManualEngine


@pytest.fixture
def run():
    return ManualEngine()
