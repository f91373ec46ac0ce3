from tests.service.conftest import each_database, rig, start

__all__ = ["each_database", "rig", "start"]
