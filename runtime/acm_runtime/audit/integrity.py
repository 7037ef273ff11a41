"""The checks of a bundle that need no state machine: manifest, signature, chain, values and context binding."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from acm_runtime.audit import layout
from acm_runtime.journal.ledger import GENESIS, entry_hash
from acm_runtime.spec import RunSpec
from acm_runtime.values.blobs import BlobStore
from acm_schemas.binding import check_context_ref
from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import AcmError, Diagnostic, UsageError
from acm_schemas.limits import MAX_BUNDLE_BYTES

_HINT = "Do not rely on this bundle. Get it again from the run's store, or from whoever signed it."


def broken(code: str, message: str, file: str, line: int | None = None) -> AcmError:
    return AcmError([Diagnostic(code, message, _HINT, file=file, line=line)])


def check_manifest(files: Mapping[str, bytes]) -> dict[str, Any]:
    if layout.MANIFEST not in files:
        raise broken("manifest-mismatch", "The bundle has no manifest.", layout.MANIFEST)
    manifest: dict[str, Any] = json.loads(files[layout.MANIFEST])
    if manifest["formatVersion"] > layout.FORMAT_VERSION:
        message = f"The bundle has format {manifest['formatVersion']}, and this release reads {layout.FORMAT_VERSION}."
        raise UsageError.of("newer-format", message, "Upgrade acm-planner.", file=layout.MANIFEST)
    listed = manifest["files"]
    expected = {*listed, layout.MANIFEST, *([layout.SIGNATURE] if manifest["signedBy"] else [])}
    changed = [name for name in listed if name in files and digest_bytes(files[name]) != listed[name]]
    faults = [(name, "The file is missing.") for name in sorted(expected - files.keys())]
    faults += [(name, "The file is not in the manifest.") for name in sorted(files.keys() - expected)]
    faults += [(name, "The file differs from its digest in the manifest.") for name in changed]
    if faults:
        raise AcmError(Diagnostic("manifest-mismatch", message, _HINT, file=name) for name, message in faults)
    return manifest


def check_signature(files: Mapping[str, bytes], signer: str | None, trusted: str | None) -> None:
    if trusted and signer != trusted:
        message = "The bundle was signed with another key." if signer else "The bundle is not signed."
        raise broken("bad-signature", message, layout.MANIFEST)
    if signer:
        from acm_runtime.audit.signing import is_signed_by

        if not is_signed_by(signer, files[layout.MANIFEST], files[layout.SIGNATURE]):
            raise broken("bad-signature", "The signature does not fit the manifest.", layout.SIGNATURE)


def check_chain(lines: Iterable[str]) -> None:
    previous = GENESIS
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line)
            fault = None if entry["hash"] == entry_hash(entry) else "does not match its hash"
            fault = fault or (None if entry["prevHash"] == previous else "does not follow the entry before it")
        except (ValueError, KeyError, TypeError):
            fault = "is not a ledger entry"
        if fault:
            raise broken("broken-chain", f"Entry {number} {fault}.", layout.LEDGER, number)
        previous = entry["hash"]


def check_sizes(blobs: BlobStore) -> None:
    """A part precedes what holds it. That rules out cycles, and gives each value's full size before it is built."""
    sizes: dict[str, int] = {}
    for number, (name, entry) in enumerate(blobs.entries.items(), 1):
        sizes[name] = len(entry) + sum(sizes[part] for _, part in json.loads(entry).get("parts", ()))
        if sizes[name] > MAX_BUNDLE_BYTES:
            raise broken("too-large", "The value's parts add up to more than a bundle may hold.", layout.VALUES, number)


def check_values(blobs: BlobStore) -> None:
    check_sizes(blobs)
    for number, name in enumerate(blobs.entries, 1):
        if blobs.true_digest(name) != name:
            raise broken("value-mismatch", f"The value does not match its digest, {name}.", layout.VALUES, number)


def check_binding(spec: RunSpec) -> None:
    ran = [plan for plan in spec.plans["plans"] if plan["id"] in (spec.plan_id, spec.failover_to)]
    for ref in filter(None, (spec.context_ref, *(part.get("contextRef") for part in (spec.plans, *ran)))):
        if any(found.severity == "error" for found in check_context_ref(ref, spec.context)):
            raise broken("stale-context", f"The context is not the one that {ref} binds.", layout.CONTEXT)
