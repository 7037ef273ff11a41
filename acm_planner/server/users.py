"""Who may sign in, with which rights and roles. The file keeps only a hash of each token."""

import logging
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import Field, StringConstraints, model_validator

from acm_planner.views.words import plain
from acm_runtime.decisions import who
from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, near_matches
from acm_schemas.documents.base import Document
from acm_schemas.reading import as_document, locate
from acm_schemas.system.files import file_stamp, locked, replace_file

Right = Literal["read", "submit", "approve", "signal"]
RIGHTS: tuple[Right, ...] = get_args(Right)
SCOPE_KEY = "acm.user"

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]

log = logging.getLogger("acm_planner")


class Account(Document):
    """One entry of a users file."""

    name: _Name
    kind: Literal["person", "agent"] = "person"
    rights: list[Right]
    roles: list[_Name] = Field(default_factory=list)
    token_hash: str = Field(pattern="^sha256-[0-9a-f]{64}$")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if plain(self.name) != self.name:
            raise ValueError("A name has no control or invisible characters.")
        if self.kind == "agent" and "approve" in self.rights:
            raise ValueError("An agent cannot have the right to approve.")
        return self


class UsersFile(Document):
    always_written = frozenset({"format_version"})

    format_version: Literal[1] = 1
    users: list[Account]


@dataclass(frozen=True, slots=True)
class User:
    """Someone who has signed in. With `roles` None, they hold whichever role is asked for, as on the command line."""

    name: str
    rights: frozenset[Right]
    roles: tuple[str, ...] | None
    token_hash: str
    kind: str = "person"

    def may(self, right: Right) -> bool:
        """Whoever submits or approves must see what comes of it."""
        return right in self.rights or (right == "read" and bool(self.rights & {"submit", "approve"}))

    def may_steer(self, requester: str | None) -> bool:
        """Whether they may cancel or retry a run: an approver any, and a submitter their own."""
        return self.may("approve") or (self.may("submit") and requester == self.name)

    def roles_for(self, asked: Sequence[str]) -> Sequence[str] | None:
        return (asked or None) if self.roles is None else self.roles

    def require(self, right: Right) -> None:
        if not self.may(right):
            raise AcmError.of("forbidden", f"{self.name} does not have the right to {right}.", "Ask the operator.")


def user_of(scope: Mapping[str, Any]) -> User:
    """Who made the request with this ASGI scope. A Starlette request may stand for its scope."""
    user: User = scope[SCOPE_KEY]
    return user


def new_token() -> str:
    return f"acm_{secrets.token_hex(24)}"


def hash_token(token: str) -> str:
    """A token has 192 random bits, so a slow hash would add nothing."""
    return digest_bytes(token.encode(errors="replace"))


class Users:
    """The users of a file, as it was at the last `refresh`. With no file, the operator alone, by `operator_token`."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._stamp = file, file and file_stamp(file)
        self.operator_token = None if file else new_token()
        if file:
            self._by_hash = _by_hash(read_accounts(file))
        else:
            operator = User(who(None), frozenset(RIGHTS), None, hash_token(self.operator_token or ""))
            self._by_hash = {operator.token_hash: operator}

    def with_hash(self, token_hash: str) -> User | None:
        return self._by_hash.get(token_hash)

    def refresh(self) -> None:
        """A file that cannot be read lets nobody in, since its edit may have been meant to shut someone out."""
        if self._file and (stamp := file_stamp(self._file)) != self._stamp:
            try:
                self._by_hash = _by_hash(read_accounts(self._file))
            except AcmError as error:
                self._by_hash = {}
                log.error("Nobody can sign in until the users file is mended: %s", error)
            self._stamp = stamp


def read_accounts(file: Path) -> list[Account]:
    if not file.exists():
        raise UsageError.of("unreadable-file", f"There is no {file}.", f"Make it: acm user NAME --users {file}")
    document = as_document(UsersFile, file)
    faults, seen = [], set[str]()
    for index, account in enumerate(document.users):
        for field, value in (("name", account.name.casefold()), ("tokenHash", account.token_hash)):
            if value in seen:
                message = f"{account.name} has the same {field} as an earlier user."
                faults.append(Diagnostic("duplicate-user", message, "Remove one.", f"users[{index}].{field}"))
            seen.add(value)
    if faults:
        raise UsageError(locate(faults, document))
    return document.users


def add_user(
    file: Path, name: str, *, agent: bool = False, rights: Sequence[str] = (), roles: Sequence[str] = ()
) -> tuple[Account, str]:
    """Returns the new entry, and the token that is kept nowhere."""
    for unknown in (right for right in rights if right not in RIGHTS):
        raise UsageError.of("bad-option", f"There is no right {unknown!r}.", near_matches(unknown, RIGHTS))
    token, usual = new_token(), ["submit"] if agent else ["submit", "approve"]
    stated = {"name": name, "kind": "agent" if agent else "person", "rights": list(dict.fromkeys(rights or usual))}
    try:
        account = as_document(Account, stated | {"roles": list(roles), "tokenHash": hash_token(token)})
    except AcmError as error:
        raise UsageError(error.diagnostics) from None
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked(file):
        others = read_accounts(file) if file.exists() and file.stat().st_size else []
        if any(other.name.casefold() == account.name.casefold() for other in others):
            message = f"{file} already has a user named {account.name}."
            raise UsageError.of("duplicate-user", message, "For a new token, first take the user out with --remove.")
        _write(file, [*others, account])
    return account, token


def remove_user(file: Path, name: str) -> None:
    read_accounts(file)  # A file that is not there may have no folder to lock either.
    with locked(file):
        accounts = read_accounts(file)
        kept = [account for account in accounts if account.name.casefold() != name.strip().casefold()]
        if len(kept) == len(accounts):
            hint = near_matches(name, (account.name for account in accounts))
            raise UsageError.of("unknown-user", f"{file} has no user named {name}.", hint)
        _write(file, kept)


def _write(file: Path, accounts: list[Account]) -> None:
    """Whole or not at all, since a server may be reading it."""
    text = yaml.safe_dump(UsersFile(users=accounts).to_dict(), sort_keys=False, allow_unicode=True)
    replace_file(file, text.encode(), private=True)


def _by_hash(accounts: list[Account]) -> dict[str, User]:
    users = (
        User(each.name, frozenset(each.rights), tuple(each.roles), each.token_hash, each.kind) for each in accounts
    )
    return {user.token_hash: user for user in users}
