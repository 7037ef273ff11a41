import pytest

from tests.waiting.kit import Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """`clock(seconds)` moves the time on, as if the run had rested so long."""
    import time

    wall, uptime, ahead = time.time_ns, time.clock_gettime_ns, [0]
    monkeypatch.setattr(time, "time_ns", lambda: wall() + ahead[0])
    monkeypatch.setattr(time, "clock_gettime_ns", lambda which: uptime(which) + ahead[0])

    def move_on(seconds):
        ahead[0] += round(seconds * 1e9)

    return move_on
