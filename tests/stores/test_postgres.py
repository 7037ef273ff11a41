"""What only PostgreSQL has: a URL with a password, and connections that are lost."""

import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from acm_runtime import Runtime
from acm_runtime.stores import open_store
from acm_runtime.stores.locations import without_password
from acm_schemas import AcmError
from tests.cli.conftest import acm  # noqa: F401
from tests.runtime.kit import Bench, chain, codes, plan, task
from tests.temporal.kit import closed_address, holds

psycopg = pytest.importorskip("psycopg")


@pytest.fixture
def bench(tmp_path, postgres):
    bench = Bench(tmp_path)
    bench.store = postgres
    return bench


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def test_connections_that_the_server_ends_are_made_again(bench):
    ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
    bench.write(
        "pay", lambda _: sql(bench.store, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
    )
    assert (bench.run(chain(task("a", "pay"), task("b", "pay"))).status, bench.called) == ("succeeded", ["pay"] * 2)


def test_no_write_is_repeated_when_every_reply_of_the_server_is_lost_once(bench, monkeypatch):
    from acm_runtime.stores.postgres import PostgresDatabase

    attempt, turn = PostgresDatabase._try, itertools.count()

    def done_and_then_lost(database, *arguments):
        result = attempt(database, *arguments)
        if next(turn) % 2 == 0:
            raise database._explained(psycopg.OperationalError("the connection was lost"))
        return result

    monkeypatch.setattr(PostgresDatabase, "_try", done_and_then_lost)
    bench.write("pay")
    waiting = bench.run(chain(task("a", "pay"), task("b", "pay", approval=True)), again=True)
    bench.do("approve", waiting.run_id, "b")
    assert (waiting.reused, bench.resume(waiting).status, bench.called) == (False, "succeeded", ["pay"] * 2)
    assert [(run.status, run.key is None) for run in bench.do("list")] == [("succeeded", False)]


def test_several_users_create_the_tables_at_once(postgres):
    stores = [open_store(postgres) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda store: store.entries(), stores)) == [[]] * 4
    for store in stores:
        store.close()


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("UPDATE acm_notes SET note = '99' WHERE name = 'format'", "newer-format"),
        ("TRUNCATE acm_notes, acm_runs", "bad-store"),
        ("DROP TABLE acm_runs", "bad-store"),
        ("DELETE FROM acm_commits WHERE number = 0", "bad-store"),
        ("DELETE FROM acm_commits WHERE number = 1", "bad-store"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_named(bench, damage, code):
    bench.write("pay")
    bench.run(plan(task("pay")))
    sql(bench.store, damage)
    with pytest.raises(AcmError) as error:
        bench.run(plan(task("pay")))
    assert (codes(error.value), bench.called) == ([code], ["pay"])


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("postgresql://me:hunter2@{}/db", "store-unavailable"),
        ("postgres://me@{}/db?password=hunter2", "store-unavailable"),
        ("postgresql+psycopg://me:hunter2@{}/db", "store-unavailable"),
        ("postgresql://me:x@hunter2@{}/db", "bad-option"),
        ("postgresql://me:hunter2/x@{}/db", "bad-option"),
        ("postgresql://me:hunter2?x=y@{}/db", "bad-option"),
        ("postgresql://me:hunter2%zz@{}/db", "bad-option"),
        ("mysql://me:hunter2@{}/db", "bad-option"),
        ("host=db password=hunter2", "bad-option"),
    ],
)
@pytest.mark.parametrize("kind", [str, Path])
def test_no_refusal_holds_the_password(tmp_path, monkeypatch, url, code, kind):
    monkeypatch.chdir(tmp_path)
    (bench := Bench(tmp_path)).write("pay")
    bench.store = kind(url.format(closed_address()))
    with pytest.raises(AcmError) as error:
        bench.run(plan(task("pay")))
    assert (codes(error.value), "hunter2" in str(error.value), list(tmp_path.iterdir())) == ([code], False, [])


def test_a_url_is_shown_with_all_but_its_password():
    shown = without_password("postgresql://me:p%40ss@db:5432/runs?sslmode=require&sslpassword=x&user=a@b")
    assert shown == "postgresql://me@db:5432/runs?sslmode=require&user=a@b"


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(AcmError, match=r"\.\[postgres\]"):
        Runtime(store="postgresql://db/runs")


def test_every_command_takes_the_url_and_none_repeats_its_password(acm, postgres, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("tools.py").write_text("from acm_runtime import capability\n@capability\ndef pay() -> int:\n    return 1\n")
    Path("plan.json").write_text(json.dumps(plan(task("pay", approval=True))))
    password = urlsplit(postgres).password
    calls = [
        ("run plan.json --tools tools.py --key k", 4),
        ("run plan.json --tools tools.py --key other", 4),
        ("runs --status waiting --limit 1", 0),
        ("approve k pay", 0),
        ("resume k --tools tools.py", 0),
        ("cancel other", 0),
        ("show k", 0),
        ("show absent", 2),
        ("diff k k", 0),
        ("replay k", 0),
        ("export k -o out", 0),
        ("purge k", 0),
        ("gc --older-than 0s", 0),
        (f"runs '{postgres}'", 2),
    ]
    for words, code in calls:
        said = acm(f"{words} --store '{postgres}'")
        assert (said.code, password in said.out + said.err) == (code, False), (words, said)
    assert (acm("replay out").code, holds(Path(), password), Path(".acm").exists()) == (0, 0, False)
    assert acm(f"runs --json --store '{postgres}'").json["runs"] == []
