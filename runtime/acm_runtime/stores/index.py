"""Finding runs and their open waits. None of this loads a history."""

from collections.abc import Collection
from typing import Any

from acm_runtime.stores import rows
from acm_runtime.stores.database import Database
from acm_runtime.stores.records import RunEntry, RunFilter, Wait
from acm_schemas.diagnostics import UsageError


class Index:
    database: Database

    def entry(self, run_id: str) -> RunEntry | None:
        return next(iter(self._entries("run_id = ?", [run_id])), None) if run_id.isprintable() else None

    def entry_by_key(self, key: str) -> RunEntry | None:
        return next(iter(self._entries("key_digest = ?", [rows.key_digest(key)])), None)

    def entries(self, wanted: RunFilter | None = None) -> list[RunEntry]:
        """The runs that match, less the removed ones."""
        wanted = wanted or RunFilter()
        tests = _tests(wanted)
        direction = "DESC" if wanted.newest_first else "ASC"
        if wanted.after is not None:
            tests[f"(started, position) {'<' if wanted.newest_first else '>'} (?, ?)"] = self._place_of(wanted.after)
        # Few runs are due, so the sum keeps the database from walking all of them by age.
        age = "started" if wanted.due_by is None else "started + 0"
        rest = f"ORDER BY {age} {direction}, position {direction}{_limit(wanted.limit)}"
        return self._entries(f"{' AND '.join(tests)} {rest}", [value for values in tests.values() for value in values])

    def next_due(self, engine: str) -> int | None:
        """The earliest time at which a run of this engine has something to do."""
        query = "SELECT due FROM acm_runs WHERE due IS NOT NULL AND engine = ? ORDER BY due LIMIT 1"
        return next((due for (due,) in self._read(query, [engine])), None)

    def waits(
        self,
        run_id: str | None = None,
        *,
        task: str | None = None,
        ticket: int | None = None,
        event: str | None = None,
        reasons: Collection[str] = (),
        answered: bool | None = None,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Wait]:
        """The open waits of one run or of all, oldest first. `after` is the `position` that ended the page before."""
        stated = {"run_id = ?": run_id, "task = ?": task, "answered = ?": None if answered is None else int(answered)}
        stated |= {"ticket = ?": ticket, "event = ?": rows.key_digest(event)}
        tests = {test: [value] for test, value in stated.items() if value is not None}
        if reasons:
            tests[_is_among("reason", reasons)] = []
        query = f"SELECT {rows.WAIT_COLUMNS} FROM acm_waits WHERE {' AND '.join(['position > ?', *tests])}"
        given = [after, *(value for values in tests.values() for value in values)]
        return list(map(rows.wait_from, self._read(f"{query} ORDER BY position{_limit(limit)}", given)))

    def unanswered(self) -> list[tuple[str, int]]:
        """The run and ticket of each wait that has no answer, oldest first."""
        query = "SELECT run_id, ticket FROM acm_waits WHERE answered = 0 ORDER BY position"
        return [(run_id, ticket) for run_id, ticket in self._read(query, [])]

    def _entries(self, where: str, parameters: list[Any]) -> list[RunEntry]:
        found = self._read(f"SELECT {rows.ENTRY_COLUMNS} FROM acm_runs WHERE {where}", parameters)
        return [rows.entry_from(row, self.database.folder) for row in found]

    def _place_of(self, name: str) -> list[Any]:
        if (entry := self.entry(name) or self.entry_by_key(name)) is None:
            message = f"There is no run {name!r} to list from."
            raise UsageError.of("unknown-run", message, "Give the id that ended a page.")
        return list(self._read("SELECT started, position FROM acm_runs WHERE run_id = ?", [entry.run_id])[0])

    def _read(self, query: str, parameters: list[Any]) -> list[Any]:
        return self.database.read(query, parameters) if self.database.exists else []


def _tests(wanted: RunFilter) -> dict[str, list[Any]]:
    stated = {
        "started >= ?": wanted.started_from,
        "started <= ?": wanted.started_by,
        "updated <= ?": wanted.updated_by,
        "due <= ?": wanted.due_by,
        "engine = ?": wanted.engine,
        "namespace = ?": wanted.namespace,
        "queue = ?": wanted.queue,
    }
    tests: dict[str, list[Any]] = {"removed = 0": []}
    tests |= {test: [value] for test, value in stated.items() if value is not None}
    if wanted.key is not None:
        tests["(key_digest = ? OR run_id = ?)"] = [rows.key_digest(wanted.key), wanted.key.replace("\0", "")]
    if wanted.key_prefix is not None:
        tests[f"substr(key, 1, {len(wanted.key_prefix)}) = ?"] = [wanted.key_prefix]
    if wanted.statuses:
        tests[_is_among("status", wanted.statuses)] = []
    return tests


def _is_among(column: str, words: Collection[str]) -> str:
    """Spelt out, since PostgreSQL picks the right index only if it knows how common each is. All are plain words."""
    plain = [f"'{word}'" for word in sorted(words) if word.isascii() and word.isalpha()]
    return f"{column} IN ({', '.join(plain or ['NULL'])})"


def _limit(limit: int | None) -> str:
    return "" if limit is None else f" LIMIT {min(limit, 2**62):d}"
