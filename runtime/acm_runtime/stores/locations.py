"""From what a user gives as `store` to the store itself."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from acm_runtime.stores.memory import MemoryStore
from acm_runtime.stores.sqlite import SqliteDatabase
from acm_runtime.stores.store import Store
from acm_schemas.diagnostics import UsageError, kind_in_words, require_extra

Location = str | os.PathLike[str]

# A URL that has passed through `Path` has one slash.
_URL = re.compile(
    r"\s*(?P<scheme>postgres(?:ql)?(?:\+\w+)?|[a-z][a-z0-9+.-]+(?=://|:/[^/]*:.*@)):/{1,2}(?P<rest>.*)", re.I
)
_AT_IN_OPTIONS = re.compile(r"([^@/?]*@)?[^@/?:]*(:\d+)?/[^@/?]*\?\w+=.*")
_SECRET_OPTION = re.compile(r"(?:ssl)?password|oauth_client_secret")
_SETTINGS = re.compile(r"(?:^|\s)(?:password|dbname)\s*=")


def open_store(location: Location | None, *, shared: bool = False) -> Store:
    """Nothing is touched until the store is used. `shared` tells that other machines may use the same folder."""
    if location is None:
        return MemoryStore()
    if not isinstance(location, str | os.PathLike):
        raise UsageError.of("bad-option", f"A store is a folder or a postgresql:// URL, not {kind_in_words(location)}.")
    if (url := _postgres_url(os.fspath(location))) is None:
        return Store(SqliteDatabase(Path(location).expanduser().absolute(), shared=shared))
    require_extra("psycopg", "postgres")
    from acm_runtime.stores.postgres import PostgresDatabase

    return Store(PostgresDatabase(url, *_split_secrets(url)))


def is_url(location: Location) -> bool:
    return bool(_URL.match(os.fspath(location)))


def without_password(location: Location) -> str:
    """The location as it may be shown, and given to another command."""
    url = _postgres_url(os.fspath(location))
    return os.fspath(location) if url is None else _split_secrets(url)[0]


def _postgres_url(text: str) -> str | None:
    """No refusal repeats the text, which may hold a password."""
    hint = "Give a folder, or postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    if (match := _URL.match(text)) is None:
        if _SETTINGS.search(text):
            raise UsageError.of("bad-option", "The store looks like PostgreSQL's settings, which are not taken.", hint)
        return None
    if not match["scheme"].lower().startswith("postgres"):
        raise UsageError.of("bad-option", f"A store cannot be a {match['scheme']}:// URL.", hint)
    rest = match["rest"].strip()
    user, _, password = rest.rpartition("@")[0].partition(":")
    if password and re.search(r"[@/?]", user + password) and not _AT_IN_OPTIONS.fullmatch(rest):
        message = "The store's URL has an @, / or ? in its user name or password."
        raise UsageError.of("bad-option", message, "Write them as %40, %2F and %3F, or set PGPASSWORD instead.")
    return f"postgresql://{rest}"


def _split_secrets(url: str) -> tuple[str, list[str]]:
    """The URL without its passwords, and those in each spelling."""
    address, _, query = url.removeprefix("postgresql://").partition("?")
    login, at, place = address.rpartition("@")
    user, _, password = login.partition(":")
    options = [option.partition("=") for option in query.split("&") if option]
    hidden = [password, *(value for name, _, value in options if _SECRET_OPTION.fullmatch(unquote(name)))]
    kept = "&".join("".join(option) for option in options if not _SECRET_OPTION.fullmatch(unquote(option[0])))
    spellings = [spelling for secret in hidden if secret for spelling in (secret, unquote(secret))]
    return f"postgresql://{user}{at}{place}{'?' if kept else ''}{kept}", spellings
