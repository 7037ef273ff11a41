"""One suite for memory, SQLite and PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from acm_runtime.journal.history import Commit
from acm_runtime.machine import events as ev
from acm_runtime.stores import KeyTaken, Lease, RunFilter, RunHeld, Signal, StaleCommit
from tests.runtime.kit import task
from tests.stores.kit import CARD, Run


def asks(name, **approval):
    return task(name, "pay", input={"n": name}, approval=approval or True)


def test_a_run_loads_as_it_was_committed(store):
    run = Run(store, task("pay", input={"card": CARD, "n": "é\u2028\0"}), held=True).end()
    history, commits = store.load(run.id)
    assert (commits, history.ledger, history.events) == (3, run.history.ledger, run.history.events)
    assert history.data.values.private.entries == run.history.data.values.private.entries != {}
    assert CARD not in repr(store.commits(run.id))
    assert (run.indexed().status, run.indexed().revision, run.indexed().bundle_due) == ("succeeded", 3, True)
    assert store.load(run.id, events=False)[0].ledger == []


def test_a_reader_catches_up(store):
    run = Run(store, task("pay", input={"card": CARD}))
    history, known = store.load(run.id)
    run.end()
    assert (store.catch_up(history, known), history.ledger) == (3, run.history.ledger)
    assert history.data.values.private.entries == run.history.data.values.private.entries


@pytest.mark.parametrize("key", ["k", "long " * 5000, "%_'?\\"], ids=["short", "long", "odd"])
def test_a_key_has_one_run_until_another_takes_it_over(store, key):
    first = Run(store, key=key)
    with pytest.raises(KeyTaken) as taken:
        Run(store, key=key, held=True)
    assert taken.value.entry.run_id == first.id
    second = Run(store, key=key, again=True)
    assert [(entry.run_id, entry.key) for entry in store.entries()] == [(first.id, None), (second.id, key)]
    assert store.entry_by_key(key).run_id == second.id


def test_of_those_who_race_for_a_key_a_hold_or_a_call_one_wins(store):
    def wins(work):
        def attempt(_):
            try:
                return work() is not False
            except (KeyTaken, RunHeld):
                return False

        with ThreadPoolExecutor(6) as threads:
            return sum(threads.map(attempt, range(6)))

    assert wins(lambda: Run(store, key="k")) == 1
    run_id, leases = store.entry_by_key("k").run_id, []
    assert wins(lambda: leases.append(lease := Lease(run_id)) or store.hold(lease)) == 1
    assert wins(lambda: store.begin_call(run_id, 1, "pay")) == 1
    for lease in leases:
        store.release(lease)


def test_every_write_may_be_repeated(store):
    run = Run(store, asks("a"), key="k", again=True, held=True)
    store.create(run.entry, run.new, run.lease)
    store.hold(run.lease)
    change = run.change(*run.opening())
    for _ in range(2):
        store.commit(change, run.lease)
    assert (len(store.commits(run.id)), len(store.waits()), run.indexed().key) == (2, 1, "k")
    store.release(run.lease)
    store.release(run.lease)


def test_a_creation_that_is_repeated_after_a_takeover_may_not_go_on(store):
    run = Run(store, held=True)
    store.release(run.lease)
    store.hold(later := Lease(run.id))
    with pytest.raises(StaleCommit):
        store.create(run.entry, run.new, run.lease)
    store.release(later)


def test_a_commit_of_one_number_is_written_once(store):
    run = Run(store)
    change = run.change(*run.opening())
    store.commit(change)
    with pytest.raises(StaleCommit):
        store.commit(replace(change, commit=Commit(['{"event":"Paused"}'])))
    assert store.load(run.id)[0].events == run.history.events


def test_a_lease_that_has_ended_commits_nothing(store):
    run = Run(store, task("a", "pay"), task("b", "pay"), held=True).start()
    with pytest.raises(RunHeld, match="is held by process"):
        store.hold(Lease(run.id))
    store.release(run.lease)
    store.hold(later := Lease(run.id))
    for event in run.returns():  # The first changes no status, and the second does.
        with pytest.raises(StaleCommit):
            store.commit(replace(run.change(event), number=2), run.lease)
    assert (len(store.commits(run.id)), run.indexed().status) == (2, "running")
    store.release(later, replace(run.entry, bundled=2), b"\0zip")
    assert (run.indexed().bundle_due, store.archive(run.id)) == (False, b"\0zip")


def test_waits_and_the_due_time_follow_the_commits(store):
    run = Run(store, asks("a", expiresSec=60), asks("b", expiresSec=9), asks("c")).start()
    assert (run.indexed().status, run.indexed().waiting, run.indexed().due) == ("waiting", {"approval": 3}, 14_001)
    first, second = store.waits(limit=2)
    assert (first.task, first.since, first.until, first.shown["input"]) == ("a", 5000, 65_000, {"n": "a"})
    assert [wait.task for wait in store.waits(after=second.position, reasons=["approval"])] == ["c"]
    assert [len(store.entries(RunFilter(due_by=at))) for at in (14_000, 14_001)] == [0, 1]

    signal = Signal.once(run.approval("b"))
    assert [store.send(run.id, signal), store.send(run.id, signal)] == ["kept", "repeat"]
    assert [wait.task for wait in store.waits(answered=False)] == ["a", "c"]
    run.commit(signal.event, ev.Resumed(), taken=[signal.id])
    assert ([wait.task for wait in store.waits(run.id)], store.signals(run.id)) == (["a", "c"], [])
    assert (run.indexed().waiting, run.indexed().due, store.next_due("local")) == ({"approval": 2}, 65_001, 65_001)
    assert store.send(run.id, signal) == "repeat"


def test_a_large_input_stays_out_of_the_index(store):
    Run(store, task("pay", input={"n": "x" * 5000}, approval=True)).start()
    assert "input" not in store.waits()[0].shown


def test_signals_come_in_order_and_keep_the_run_due_until_taken(store):
    run = Run(store, asks("a"))
    early = [Signal(ev.Paused(at=3)), Signal(ev.Paused(at=1), id="x" * 9000), Signal(ev.Paused(at=2))]
    assert [store.send(run.id, signal) for signal in early + early[1:2]] == ["kept", "kept", "kept", "repeat"]
    run.start()
    unread = store.signals(run.id)
    assert [signal.event.at for signal in unread] == [3, 1, 2]
    run.commit(taken=[signal.id for signal in unread[:2]])
    assert (run.indexed().unread_signals, run.indexed().due is None) == (1, False)
    run.commit(taken=[unread[2].id])
    assert (run.indexed().unread_signals, run.indexed().due) == (0, None)


def test_a_signal_brings_its_own_secrets_and_no_others(store):
    run = Run(store, task("pay", input={"card": CARD})).start()
    values = Commit(public={"d": '{"value":"masked"}'}, private={"d": '{"value":"real"}'})
    store.send(run.id, Signal(ev.Paused(), values))
    assert store.signals(run.id)[0].values == values


def test_a_signal_after_the_end_is_kept_without_its_secrets(store):
    run = Run(store).end()
    values = Commit(public={"d": '{"value":"masked"}'}, private={"d": f'{{"value":"{CARD}"}}'})
    assert store.send(run.id, Signal(ev.Paused(), values)) == "late"
    (late,) = store.signals(run.id)
    assert (late.values.public, late.values.private, run.indexed().due) == (values.public, {}, None)


def test_a_call_is_begun_once_and_lives_until_it_ends(store):
    run = Run(store).start()
    (answer,) = run.returns()
    assert store.begin_call(run.id, answer.ticket, "pay")
    assert [(call.task, call.alive) for call in store.live_calls(run.id)] == [("pay", True)]
    store.end_call(run.id, answer.ticket, Signal.once(answer))
    assert (store.live_calls(run.id), store.calls(run.id, range(2000))[answer.ticket].alive) == ([], False)
    assert (store.signals(run.id)[0].event, store.begin_call(run.id, answer.ticket, "pay")) == (answer, False)


def test_filters_and_pages(store):
    runs = [Run(store, key=f"{'ab'[n % 2]}%{n}", started=n // 2) for n in range(6)]
    for run in runs[:3]:
        run.end()

    def found(**wanted):
        return [int(entry.key[-1]) for entry in store.entries(RunFilter(**wanted))]

    assert (found(statuses=["running"]), found(key_prefix="b%"), found(key="a%2")) == ([3, 4, 5], [1, 3, 5], [2])
    assert (found(started_from=1, started_by=1), found(engine="temporal")) == ([2, 3], [])
    assert (found(limit=3), found(limit=2, after=runs[2].id)) == ([0, 1, 2], [3, 4])
    assert found(newest_first=True, after=runs[3].id, statuses=["succeeded"], limit=2) == [2, 1]


def test_purging_and_removing(store):
    keyed, bare = (Run(store, task("pay", input={"card": CARD}), key=key).end() for key in ("k", None))
    running = Run(store).start()
    store.purge(keyed.id)
    assert [bool(store.load(run.id)[0].data.values.private.entries) for run in (keyed, bare)] == [False, True]
    assert [store.remove(run.id) for run in (keyed, bare, running)] == [True, True, False]
    store.erase_deleted()
    assert ([entry.run_id for entry in store.entries()], store.commits(keyed.id)) == ([running.id], [])
    assert (store.entry_by_key("k").removed, bare.indexed()) == (True, None)
    assert (store.begin_call(keyed.id, 2, "pay"), store.send(bare.id, Signal(ev.Paused()))) == (False, "late")
    with pytest.raises(KeyTaken):
        Run(store, key="k")
