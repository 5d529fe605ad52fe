from tests.support.fixtures import configure, wire

__all__ = ["configure", "wire"]
