"""What a page of runs, an inbox and a look for due runs cost in a store of 10,000 runs, beside one of 1,000.

Give a PostgreSQL URL to measure that store too. One run in ten waits for an approval, and 20 are due.
"""

import argparse
import tempfile
from contextlib import ExitStack
from dataclasses import replace

from acm_runtime import run
from acm_runtime.stores import RunFilter, open_store, rows
from acm_runtime.stores.records import IndexUpdate
from benchmarks.shared import best_times, print_table
from benchmarks.workloads import new_database, step

SIZES = (1000, 10_000)
PAGE, DUE, MOST_GROWTH = 50, 20, 2


def filled(location, size):
    """The index entries are copies of a real run's. No listing reads anything else."""
    run(
        {"tasks": [{"id": "t", "capability": "step", "input": {"n": 1}, "approval": True}]},
        tools=[step],
        store=location,
    )
    store = open_store(location)
    (entry,), (wait,) = store.entries(), store.waits()

    def fill(db):
        for n in range(1, size):
            copy = replace(entry, run_id=f"run-{n}", key=f"order-{n}", started=entry.started + n, status="succeeded")
            rows.insert_entry(db, copy, None)
            if n % 10 == 0:
                due = 1 if n % (size // DUE) == 10 else 2**60
                index = IndexUpdate(status="waiting", due=due, waiting=entry.waiting, opened=[wait], closed=[])
                rows.update_index(db, copy.run_id, 2, index, copy.started)
        if not store.database.folder:
            db.execute("ANALYZE acm_runs, acm_waits")  # As the server would by itself, within a minute.

    store.database.write(fill)
    return store


def questions(store, size):
    def runs(count, **wanted):
        return lambda: len(store.entries(RunFilter(**wanted))) == count

    return {
        "The latest runs": runs(PAGE, newest_first=True, limit=PAGE),
        "A page from the middle": runs(PAGE, after=f"run-{size // 2}", limit=PAGE),
        "Waiting runs": runs(PAGE, statuses=["waiting"], limit=PAGE),
        "Open runs": runs(PAGE, statuses=["running", "waiting"], limit=PAGE),
        "Ended runs": runs(PAGE, statuses=["failed", "succeeded"], newest_first=True, limit=PAGE),
        "Failed or cancelled runs, of which there are none": runs(0, statuses=["failed", "cancelled"], limit=PAGE),
        "One key": runs(1, key="order-500"),
        "Due runs": runs(DUE, due_by=2),
        "The inbox": lambda: len(store.waits(reasons=["approval"], answered=False, limit=PAGE)) == PAGE,
    }


def measure(name, locations):
    stores = {size: filled(location, size) for size, location in zip(SIZES, locations, strict=True)}
    asked = {size: questions(store, size) for size, store in stores.items()}
    for question in asked[SIZES[0]]:
        contenders = {size: asked[size][question] for size in SIZES}
        assert all(ask() for ask in contenders.values()), question
        small, large = best_times(contenders, rounds=30).values()
        yield name, question, small * 1000, large * 1000, large / small
    for store in stores.values():
        store.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", help="a PostgreSQL server on which its user may create databases")
    url = parser.parse_args().url
    with ExitStack() as stack:
        found = list(measure("SQLite", [stack.enter_context(tempfile.TemporaryDirectory()) for _ in SIZES]))
        if url:
            found += measure("PostgreSQL", [stack.enter_context(new_database(url)) for _ in SIZES])
    print_table(["Store", "Question", *(f"ms among {size:,}" for size in SIZES), "Ratio"], found)
    if any(ratio > MOST_GROWTH for *_, ratio in found):
        raise SystemExit("Ten times the runs should cost about the same.")


if __name__ == "__main__":
    main()
