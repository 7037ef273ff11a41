"""From a token or a browser's cookie to a user."""

import secrets
import time
from collections import OrderedDict

from acm_planner.server.users import User, Users, hash_token
from acm_runtime.stores import Store
from acm_schemas.diagnostics import AcmError

SESSION_SEC = 7 * 86400
FAILURES_ALLOWED = 25
FAILURE_WINDOW_SEC = 60
_MOST_ADDRESSES = 10_000


class SignIn:
    """Sessions are notes in the store, by hash, so they outlast a restart and hold for each server of that store."""

    def __init__(self, users: Users, store: Store) -> None:
        self.users, self._store = users, store
        self._failures: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._known: dict[str, set[str]] = {}

    def by_token(self, token: str, address: str) -> User:
        """After too many failures an address may use only the tokens that it has used before."""
        self.users.refresh()
        token_hash, now = hash_token(token.strip()), time.monotonic()
        since, failures = self._failures.get(address, (now, 0))
        if now - since > FAILURE_WINDOW_SEC:
            since, failures = now, 0
        if failures >= FAILURES_ALLOWED and address not in self._known.get(token_hash, ()):
            raise AcmError.of("too-many-failures", "Too many sign-ins have failed.", "Try again in a minute.")
        if user := self.users.with_hash(token_hash):
            if len(addresses := self._known.setdefault(token_hash, set())) < _MOST_ADDRESSES:
                addresses.add(address)
            return user
        self._failures[address] = since, failures + 1
        if len(self._failures) > _MOST_ADDRESSES:
            self._failures.popitem(last=False)
        raise AcmError.of("bad-token", "This token is not known.", "Ask the operator for a new one.")

    async def by_session(self, session: str) -> User | None:
        self.users.refresh()
        name = _note_name(session)
        note = await self._store.offload(self._store.note, name)
        ended = await self._store.offload(self._store.note, f"{name}:ended")
        if note is None or ended:
            return None
        token_hash, expires = note.split()
        return self.users.with_hash(token_hash) if time.time() < int(expires) else None

    async def begin_session(self, user: User) -> str:
        session, expires = secrets.token_urlsafe(32), int(time.time()) + SESSION_SEC
        await self._store.offload(self._store.keep_note, _note_name(session), f"{user.token_hash} {expires}")
        return session

    async def end_session(self, session: str) -> None:
        await self._store.offload(self._store.keep_note, f"{_note_name(session)}:ended", "signed out")


def _note_name(session: str) -> str:
    return f"session:{hash_token(session)}"
