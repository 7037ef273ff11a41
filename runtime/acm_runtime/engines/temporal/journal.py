"""One run's folder.

spec.json            the spec, as it may be shown
pages/N.json         events, ledger lines and new values, in order
letters/TICKET.json  what people decided
claims/TICKET.json   which worker took a call
answers/TICKET.json  how a call went, until a page records it
secrets/             all that is sensitive, and nothing else
"""

import json
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from acm_runtime.engines.base import Letter
from acm_runtime.engines.temporal import files
from acm_runtime.history import History, Page, event_line, open_history
from acm_runtime.machine.events import event_from_json
from acm_runtime.machine.state import State
from acm_runtime.results import RunStatus
from acm_runtime.values.shelf import Values

CANCEL = 0
"""The ticket of a cancel."""

_FIRST_SECRETS = "run"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def begin(self, history: History, salt: str) -> None:
        for name in ("pages", "letters", "claims", "answers", "secrets"):
            (self.path / name).mkdir(parents=True)
        shown = history.data.shown_spec
        files.create(self.path / "spec.json", shown.to_dict())
        if history.data.sensitivity.any:
            files.create(self._file("secrets", _FIRST_SECRETS), {"salt": salt, "spec": history.spec.to_dict()})
        self.append(0, history)
        files.sync_folder(self.path.parent)

    def load(self) -> tuple[History, int]:
        """The run so far, and how many pages that is."""
        shown = files.require(self.path / "spec.json", "runId", "rulesVersion")
        kept = files.read(self._file("secrets", _FIRST_SECRETS), "spec", "salt") or {}
        history = open_history(shown, kept.get("spec"), Values(), kept.get("salt", ""))
        expected, count = self.page_count(), self.catch_up(history, 0)
        if count < expected:
            raise files.damaged(self._file("pages", count), "is missing")
        return history, count

    def catch_up(self, history: History, known: int) -> int:
        """Apply the pages after the `known` ones. Returns how many there are."""
        if pages := list(self.pages(known)):
            for page in pages:
                history.shelve(page)
            ledger = history.ledger + [line for page in pages for line in page.ledger]
            history.restore((line for page in pages for line in page.events), ledger)
        return known + len(pages)

    def pages(self, first: int) -> Iterator[Page]:
        while page := self._read(self._file("pages", first)):
            yield page
            first += 1

    def page_count(self) -> int:
        return max(files.numbers_in(self.path / "pages"), default=0) + 1

    def status(self) -> RunStatus:
        status: RunStatus = files.require(self._file("pages", self.page_count() - 1), "status")["status"]
        return status

    def append(self, number: int, history: History) -> bool:
        """Write what is new in `history` as this page. False if someone else has written it."""
        return self._write(self._file("pages", number), history.turn_page(), status=history.state.status)

    def send(self, letter: Letter) -> bool:
        return self._post("letters", letter)

    def unread(self, state: State) -> list[Letter]:
        """The letters that a run in this state has yet to act on."""
        open_to_cancel = not state.ended and state.progress.halt != "cancel"
        sent = files.numbers_in(self.path / "letters")
        due = [ticket for ticket in sent if ticket in state.waiting or (ticket == CANCEL and open_to_cancel)]
        return [letter for ticket in due if (letter := self._collect("letters", ticket))]

    def is_cancelled(self) -> bool:
        return self._file("letters", CANCEL).exists()

    def claim(self, ticket: int, worker: str) -> bool:
        """True for the one caller who may make this call."""
        return files.create(self._file("claims", ticket), worker)

    def claimant(self, ticket: int) -> str | None:
        worker: str | None = files.read(self._file("claims", ticket))
        return worker

    def keep_answer(self, answer: Letter) -> None:
        self._post("answers", answer)

    def answer(self, ticket: int) -> Letter | None:
        return self._collect("answers", ticket)

    def drop_answer(self, ticket: int) -> None:
        self._file("answers", ticket).unlink(missing_ok=True)

    def purge(self) -> None:
        """The folder goes too, so that a call which ends late cannot leave a secret behind."""
        if (self.path / "secrets").exists():
            shutil.rmtree(self.path / "secrets")
            files.sync_folder(self.path)

    def _post(self, box: str, letter: Letter) -> bool:
        page = Page([event_line(letter.event)], [], letter.values.public, letter.values.private)
        return self._write(self._file(box, letter.ticket), page)

    def _collect(self, box: str, ticket: int) -> Letter | None:
        page = self._read(self._file(box, ticket))
        return Letter(ticket, event_from_json(json.loads(page.events[0])), page) if page else None

    def _write(self, path: Path, page: Page, **more: str) -> bool:
        name = secrets.token_hex(8) if page.private else None
        if name:
            files.create(self._file("secrets", name), page.private)
        document = {"events": page.events, "ledger": page.ledger, "values": page.public, "secrets": name}
        return files.create(path, document | more)

    def _read(self, path: Path) -> Page | None:
        if (document := files.read(path, "events", "ledger", "values", "secrets")) is None:
            return None
        private = document["secrets"] and files.read(self._file("secrets", document["secrets"]))
        return Page(document["events"], document["ledger"], document["values"], private or {})

    def _file(self, box: str, name: int | str) -> Path:
        return self.path / box / f"{name}.json"
