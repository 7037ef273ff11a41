import gc

from acm_schemas.system import collector
from acm_schemas.system.collector import allow_collector_pauses, collector_paused


def test_the_collector_pauses_only_where_that_was_allowed(monkeypatch):
    monkeypatch.setattr(collector, "_may_pause", False)
    with collector_paused():
        assert gc.isenabled()
    allow_collector_pauses()
    with collector_paused():
        assert not gc.isenabled()
    assert gc.isenabled()
