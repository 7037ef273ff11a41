"""Telling another service of each new wait, at least once. A note in the store marks each one that was told."""

import hmac
import json
import logging
import time
from typing import Any

import httpx

from acm_runtime.stores import Store, Wait
from acm_runtime.timestamps import timestamp
from acm_schemas.diagnostics import UsageError

SECRET_VARIABLE = "ACM_WEBHOOK_SECRET"
_TIMEOUT_SEC = 10
_LONGEST_PAUSE_SEC = 60

log = logging.getLogger("acm_planner")


class Webhook:
    def __init__(self, store: Store, target: str, secret: str | None, site: str) -> None:
        self._store, self._target, self._secret, self._site = store, target, secret, site
        self._told: set[tuple[str, int]] = set()
        self._failures: dict[tuple[str, int], tuple[int, float]] = {}

    async def tell_new_waits(self, client: httpx.AsyncClient) -> None:
        waits = await self._store.offload(self._store.unanswered)
        self._told.intersection_update(waits)
        self._failures = {wait: self._failures[wait] for wait in waits if wait in self._failures}
        for wait in (wait for wait in waits if wait not in self._told):
            tries, not_before = self._failures.get(wait, (0, 0.0))
            if time.monotonic() < not_before:
                continue
            if fault := await self._tell(client, *wait):
                log.warning("The webhook was not told of a wait in %s: %s. It will be tried again.", wait[0], fault)
                self._failures[wait] = tries + 1, time.monotonic() + min(2**tries, _LONGEST_PAUSE_SEC)
            else:
                self._told.add(wait)

    async def _tell(self, client: httpx.AsyncClient, run_id: str, ticket: int) -> str | None:
        """What went wrong, without the URL, which often holds a secret."""
        store, note = self._store, f"webhook:{run_id}:{ticket}"
        if await store.offload(store.note, note):
            return None
        waits, entry = await store.offload(store.waits, run_id, ticket=ticket), await store.offload(store.entry, run_id)
        if not (waits and entry):
            return None
        body = json.dumps(self._message(waits[0], entry.intent)).encode()
        headers = {"Content-Type": "application/json"}
        if self._secret:
            headers["X-Acm-Signature"] = f"sha256={hmac.new(self._secret.encode(), body, 'sha256').hexdigest()}"
        try:
            response = await client.post(self._target, content=body, headers=headers, timeout=_TIMEOUT_SEC)
        except httpx.HTTPError as error:
            return type(error).__name__
        if not response.is_success:
            return f"status {response.status_code}"
        await store.offload(store.keep_note, note, "told")
        return None

    def _message(self, wait: Wait, intent: str) -> dict[str, Any]:
        """With no input: that is for those who sign in. `text`, which chat services show, holds no client's words."""
        url = f"{self._site}/runs/{wait.run_id}"
        return {
            "id": f"{wait.run_id}:{wait.ticket}",
            "type": "wait.started",
            "runId": wait.run_id,
            "intent": intent,
            "since": timestamp(wait.since),
            **{name: value for name, value in wait.shown.items() if name not in ("input", "schema")},
            "url": url,
            "text": f"A run is waiting ({wait.reason}): {url}",
        }


def checked_url(url: str, option: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UsageError.of("bad-option", f"{option} is a URL that begins with http:// or https://.")
    return parsed
