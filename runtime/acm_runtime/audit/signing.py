"""Ed25519 keys, in PEM files."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from acm_schemas.diagnostics import UsageError

Key = TypeVar("Key")


def keygen(name: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Write the private key NAME.key and the public key NAME.pub. Neither may exist."""
    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    if taken := next((path for path in (private, public) if path.exists()), None):
        raise UsageError.of("file-exists", "A key is never overwritten.", "Choose another name.", file=str(taken))
    key = Ed25519PrivateKey.generate()
    try:
        private.touch(mode=0o600, exist_ok=False)
        private.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
        public.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
    except OSError as error:
        raise UsageError.of("unwritable", f"The key cannot be written: {error.strerror}.", file=str(private)) from None
    return private, public


def read_private_key(path: str | os.PathLike[str]) -> Ed25519PrivateKey:
    return _read(path, lambda data: pem.load_pem_private_key(data, None), Ed25519PrivateKey, "private", ".key")  # type: ignore[type-abstract]


def read_public_key(path: str | os.PathLike[str]) -> str:
    """The key's 32 bytes in hex, as a manifest names its signer."""
    return _read(path, pem.load_pem_public_key, Ed25519PublicKey, "public", ".pub").public_bytes_raw().hex()  # type: ignore[type-abstract]


def signature_file(key: Ed25519PrivateKey, manifest: bytes) -> bytes:
    return key.sign(manifest).hex().encode() + b"\n"


def is_signed_by(signer: str, manifest: bytes, signature: bytes) -> bool:
    try:
        raw = bytes.fromhex(signature.decode())
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer)).verify(raw, manifest)
    except (InvalidSignature, ValueError):
        return False
    return signature == raw.hex().encode() + b"\n"


def _read(
    path: str | os.PathLike[str], load: Callable[[bytes], object], kind: type[Key], half: str, ending: str
) -> Key:
    hint = f"Give the {ending} file that acm keygen wrote."
    try:
        key = load(Path(path).read_bytes())
    except OSError as error:
        raise UsageError.of("bad-key", f"The key cannot be read: {error.strerror}.", hint, file=str(path)) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, kind):
        raise UsageError.of("bad-key", f"This is not an unencrypted Ed25519 {half} key in PEM.", hint, file=str(path))
    return key
