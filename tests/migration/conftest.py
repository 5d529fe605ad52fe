from tests.persistence.conftest import boot

__all__ = ["boot"]
