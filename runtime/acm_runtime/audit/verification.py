"""`replay`: auditing a bundle with no store, tools, model or network."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from acm_runtime.audit import integrity, layout, reference
from acm_runtime.audit.previews import preview_faults
from acm_runtime.audit.redrive import Redrive
from acm_runtime.audit.whatif import stopped_by
from acm_runtime.journal.history import History, open_history
from acm_runtime.journal.lines import Lines
from acm_runtime.journal.observers import publish
from acm_runtime.journal.reporting import record_of, result_of
from acm_runtime.machine import UnexpectedEvent
from acm_runtime.policy import PolicySource, as_policy
from acm_runtime.redaction.masks import hides
from acm_runtime.results import ReplayResult, RunRecord
from acm_runtime.values.blobs import BlobStore, Values, blobs_from_lines
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError, kind_in_words
from acm_schemas.documents.previews import Preview
from acm_schemas.events import OnEvent
from acm_schemas.reading import read_bundle_files
from acm_schemas.system.blocking import wait_for
from acm_schemas.system.collector import collector_paused

Location = str | os.PathLike[str]

_NO_KEY = Diagnostic(
    "no-public-key",
    "Without a public key, someone who rewrites the whole bundle consistently cannot be detected.",
    "Sign runs with --sign, and replay them with --public-key.",
    severity="warning",
)


def replay(
    bundle: Location,
    *,
    public_key: Location | None = None,
    policy: PolicySource | None = None,
    on_event: OnEvent | None = None,
) -> ReplayResult:
    """Audit a bundle, a folder or a zip. With `policy`, also tell which of its calls that would have stopped.

    `on_event` receives the ledger's entries once the bundle has verified.
    """
    if not isinstance(bundle, str | os.PathLike):
        hint = "Give result.bundle. A run has one if it was given a store, or bundle=."
        raise UsageError.of("not-a-bundle", f"A bundle is a path, not {kind_in_words(bundle)}.", hint)
    path, other_policy, trusted = Path(bundle), None if policy is None else as_policy(policy), None
    if public_key is not None:
        from acm_runtime.audit.signing import read_public_key

        trusted = read_public_key(public_key)
    try:
        files = read_bundle_files(path)
        if layout.MANIFEST not in files and reference.is_reference_bundle(path):
            return _replay_reference(path, files, trusted, other_policy is not None)
        with _explaining(path):
            history, unverified = _verify(files, trusted)
    except UsageError:
        raise
    except AcmError as error:
        return ReplayResult(False, diagnostics=error.diagnostics)
    publish(history.ledger, on_event)
    stopped, unsure = wait_for(stopped_by(other_policy, history)) if other_policy else ([], [])
    return ReplayResult(
        verified=True,
        run_id=history.run_id,
        entries=history.chain.length,
        signed=trusted is not None,
        unverified=unverified + unsure,
        stopped=stopped,
        diagnostics=[] if trusted else [_NO_KEY],
    )


def read_bundle(bundle: Location) -> RunRecord:
    """The run that a bundle tells of, unverified: `replay` says whether to believe it."""
    path = Path(bundle)
    files = read_bundle_files(path)
    if layout.MANIFEST not in files and reference.is_reference_bundle(path):
        return reference.read_reference_bundle(path)
    if layout.MANIFEST not in files:
        message = f"This is not a bundle: it has no {layout.MANIFEST}."
        raise UsageError.of("not-a-bundle", message, "Give the bundle that a run reported.", file=str(path))
    with _explaining(path):
        if missing := next((name for name in layout.SUBSTANCE if name not in files), None):
            raise integrity.broken("bad-bundle", "The file is missing.", missing)
        history = _open(files)
        integrity.check_sizes(history.data.values.public)
        history.apply_recorded(layout.each_line(files[layout.EVENTS]))
        return record_of(history, result_of(history, path))


@collector_paused()
def _verify(files: dict[str, bytes], trusted: str | None) -> tuple[History, list[str]]:
    """Each large file is taken out of `files` once it is read. The manifest's digests then stand for the files."""
    manifest = integrity.check_manifest(files)
    integrity.check_signature(files, manifest["signedBy"], trusted)
    for view in files.keys() - {*layout.SUBSTANCE, layout.PREVIEW, layout.LEDGER, layout.MANIFEST}:
        del files[view]
    ledger = Lines(layout.each_line(files.pop(layout.LEDGER)))
    integrity.check_chain(ledger)
    history, unverified = _open(files), []
    spec = history.spec
    if history.data.sensitivity.any and hides(spec.context):
        unverified.append("Sensitive facts are masked, so the context could not be checked against its contextRef.")
    else:
        integrity.check_binding(spec)
    if spec.policy and digest(spec.policy) != spec.policy_digest:
        raise integrity.broken("replay-differs", "The policy does not match its digest.", layout.RUN)
    for fault in preview_faults(Preview.model_validate(spec.preview), spec) if spec.preview else ():
        raise integrity.broken("replay-differs", fault.message, layout.PREVIEW)
    integrity.check_values(history.data.values.public)
    redrive = Redrive(history, ledger)
    redrive.over(Lines(layout.each_line(files.pop(layout.EVENTS))))
    if name := _first_difference(history, manifest, files[layout.MANIFEST]):
        raise integrity.broken("replay-differs", "The file does not say what the run's events say.", name)
    if history.state.status == "waiting":
        unverified.append("The run was waiting for a person. What happened afterwards is not in this bundle.")
    return history, [*unverified, *redrive.unverified()]


def _first_difference(history: History, manifest: dict[str, Any], as_written: bytes) -> str | None:
    """The first file that the history would write otherwise."""
    again = {name: layout.digest_of(file) for name, file in layout.bundle_files(history)}
    same_manifest = layout.manifest_file(history, again, manifest["signedBy"]) == as_written
    others = (name for name in again if manifest["files"].get(name) != again[name])
    return next(others, None if same_manifest else layout.MANIFEST)


def _open(files: dict[str, bytes]) -> History:
    values = Values(BlobStore(blobs_from_lines(layout.each_line(files.pop(layout.VALUES)))))
    return open_history(layout.read_spec(files), None, values, salt="")


def _replay_reference(path: Path, files: Mapping[str, bytes], trusted: str | None, with_policy: bool) -> ReplayResult:
    if with_policy:
        message = "A reference bundle holds no contracts, so another policy cannot be tried on it."
        raise UsageError.of("bad-option", message, "Leave out --policy.", file=str(path))
    with _explaining(path):
        integrity.check_signature(files, None, trusted)
    return reference.audit_reference_bundle(path)


@contextmanager
def _explaining(bundle: Path) -> Iterator[None]:
    """A bundle is anyone's data, and may be wrong in any shape. Faults are placed within it."""
    try:
        yield
    except AcmError as error:
        raise type(error)(replace(d, file=str(bundle / (d.file or ""))) for d in error.diagnostics) from None
    except (
        UnexpectedEvent,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        AssertionError,
        RecursionError,
    ) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise integrity.broken("bad-bundle", f"The bundle is malformed ({cause}).", str(bundle)) from None
