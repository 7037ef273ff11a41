"""The secrets that a run has met so far, and which of them one call was given."""

from collections.abc import Iterable
from typing import Any

from acm_runtime.redaction.masks import Echoes, secrets_in
from acm_runtime.values.blobs import Values
from acm_schemas.json_paths import leaves


class SecretsMet:
    """It learns from the blob stores, so a resumed run knows what the live one did."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._echoes = Echoes()
        self._read = 0

    def everything(self) -> Echoes:
        unread = self._values.public.order[self._read :]
        self._read += len(unread)
        self._echoes.add(_secrets_of(self._values, unread))
        return self._echoes

    def held_by(self, values: Values, digests: Iterable[str | None]) -> Echoes:
        """The secrets in these values. A masked text, such as a letter, may hold shorter ones that a tool picks out."""
        secrets, met = _secrets_of(values, digests), self.everything()
        texts = (leaf for _, leaf in leaves(secrets) if isinstance(leaf, str))
        return Echoes([*secrets, *{text[start:end] for text in texts for start, end in met.spans(text)}])


def _secrets_of(values: Values, digests: Iterable[str | None]) -> list[Any]:
    masked = (digest for digest in digests if digest in values.private.entries)
    return [secret for digest in masked for secret in secrets_in(values.real(digest), values.shown(digest))]
