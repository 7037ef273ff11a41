"""An Open Policy Agent server as a policy."""

import os
from typing import Any
from urllib.parse import urlsplit

import httpx

from acm_runtime.policy.quantities import for_opa
from acm_runtime.policy.verdicts import OutsidePolicy, Request, Verdict
from acm_schemas.diagnostics import UsageError
from acm_schemas.system.tls import tls_context

TOKEN_VARIABLE = "ACM_OPA_TOKEN"


class OpaPolicy(OutsidePolicy):
    def __init__(self, url: str, timeout_sec: float) -> None:
        _check_url(url)
        super().__init__({"kind": "opa", "url": url}, timeout_sec)
        self._url = url
        # Without this, a built-in's error makes a rule undefined, and a rule that denies lets the call through.
        self._strict_url = httpx.URL(url).copy_set_param("strict-builtin-errors", "true")

    async def ask(self, request: Request) -> Any:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (token.isascii() and token.isprintable()):
            return Verdict("deny", f"{TOKEN_VARIABLE} holds characters that a header cannot.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        try:
            async with httpx.AsyncClient(verify=tls_context(), timeout=None) as client:
                response = await client.post(self._strict_url, content=for_opa({"input": request}), headers=headers)
        except httpx.TransportError as error:
            return Verdict("deny", f"OPA at {self._url} cannot be reached: {str(error) or type(error).__name__}.")
        if response.status_code != httpx.codes.OK:
            detail = " ".join((response.text.replace(token, "[redacted]") if token else response.text).split())
            return Verdict("deny", f"OPA at {self._url} answered {response.status_code}: {detail[:500]}")
        body = response.json()
        if "result" not in body:
            return Verdict("deny", f"OPA has no decision at {self._url} for {request.get('action')}.")
        return body["result"]


def _check_url(url: str) -> None:
    """The URL is stored with each run, so it may hold no secret."""
    hint = f"Write it as http://HOST:8181/v1/data/PACKAGE/RULE, and put any token in {TOKEN_VARIABLE}."
    try:
        host = httpx.URL(url).host
        parts = urlsplit(url)
    except (httpx.InvalidURL, ValueError):
        raise UsageError.of("bad-policy-url", "The policy's URL cannot be read.", hint) from None
    if "@" in parts.netloc or parts.query not in ("", "strict-builtin-errors", "strict-builtin-errors=true"):
        raise UsageError.of("bad-policy-url", "The policy's URL has a password or a query.", hint)
    if not host or "/v1/data/" not in parts.path:
        raise UsageError.of("bad-policy-url", f"{url} does not name an OPA decision.", hint)
