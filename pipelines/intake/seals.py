"""Seals: a list of every file's digest, signed with Ed25519, in `seal.json` beside the manifest."""

import base64
import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import orjson
from pydantic import ValidationError

from afteraction.collectors.generic.folder_survey import with_backslashes
from afteraction.pipelines.intake.bundles import SEAL_NAME, Bundle, read_folder
from afteraction.pipelines.intake.captures import is_clutter
from afteraction.schemas import limits
from afteraction.schemas.errors import BundleRejected, UsageError
from afteraction.schemas.validation import Model

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# Keeps a signature made for anything else from passing as a seal.
_PURPOSE = b"afteraction seal 1\n"


class _Seal(Model):
    format: Literal[1]
    key: str
    files: dict[str, str]
    signature: str


def _listing(bundle: Bundle) -> dict[str, str]:
    files = {path: file.sha256 for path, file in bundle.files.items() if path != SEAL_NAME}
    return files | dict.fromkeys(bundle.empty_folders, "")


def _signed_text(files: Mapping[str, str]) -> bytes:
    return _PURPOSE + orjson.dumps(files, option=orjson.OPT_SORT_KEYS)


def _key_text(key: "Ed25519PublicKey") -> str:
    return base64.b64encode(key.public_bytes_raw()).decode()


def make_key(path: Path) -> Path:
    """Writes a private key that only its owner can read, and gives the path of the public one beside it."""
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key, public = Ed25519PrivateKey.generate(), Path(f"{path}.pub")
    if path.exists() or public.exists():
        raise UsageError(f"{path} or {public} exists, and a key is never overwritten; give another path")
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()))
    public.write_bytes(key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo))
    return public


def private_key(path: Path) -> "Ed25519PrivateKey":
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(path.read_bytes(), None)
    except (OSError, ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(f"{path} is not a readable Ed25519 private key; make one with `afteraction keygen`")
    return key


def trusted_key(path: Path) -> str:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(path.read_bytes())
    except (OSError, ValueError):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(f"{path} is not a readable Ed25519 public key; give the .pub file that `keygen` wrote")
    return _key_text(key)


def seal_folder(folder: Path, key: "Ed25519PrivateKey") -> None:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; seal a bundle before it is packed")
    try:
        files = _listing(read_folder(folder))
    except BundleRejected as error:
        raise BundleRejected(f"{folder}: {error}") from None
    signature = base64.b64encode(key.sign(_signed_text(files))).decode()
    seal = _Seal(format=1, key=_key_text(key.public_key()), files=files, signature=signature)
    (folder / SEAL_NAME).write_text(seal.model_dump_json(indent=1), encoding="utf-8")


def as_sealed(bundle: Bundle) -> Bundle:
    """The bundle without the files named like macOS's own that its seal does not list, as earlier seals did not."""
    if SEAL_NAME not in bundle.files or not any(map(is_clutter, bundle.files)):
        return bundle
    sealed = _verified(bundle).files
    return replace(
        bundle, files={path: file for path, file in bundle.files.items() if path in sealed or not is_clutter(path)}
    )


def check_seal(bundle: Bundle, trusted: Collection[str]) -> str | None:
    """The key that sealed the bundle, if any. Raises BundleRejected for a broken seal, or one that is not trusted."""
    if SEAL_NAME not in bundle.files:
        if trusted:
            raise BundleRejected("it is not sealed, and only sealed bundles are accepted; run `afteraction seal`")
        return None
    seal = _verified(bundle)
    found = {path if path in seal.files else with_backslashes(path): sha for path, sha in _listing(bundle).items()}
    faults = [
        f"{path} {'is missing' if path not in found else 'was changed' if path in seal.files else 'was added'}"
        for path in sorted(seal.files.keys() | found.keys())
        if seal.files.get(path) != found.get(path)
    ]
    if faults:
        raise BundleRejected(f"its seal is broken: {', '.join(faults[:10])}; upload it again as it was sealed")
    if trusted and seal.key not in trusted:
        raise BundleRejected(f"it is sealed by the key {seal.key}, which is not trusted; check --trust")
    return seal.key


def _verified(bundle: Bundle) -> _Seal:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    file = bundle.files[SEAL_NAME]
    if file.size > limits.DOCUMENT_BYTES.value:
        raise BundleRejected(limits.DOCUMENT_BYTES.exceeded(SEAL_NAME))
    try:
        seal = _Seal.model_validate_json(file.path.read_bytes())
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(seal.key, validate=True))
        key.verify(base64.b64decode(seal.signature), _signed_text(seal.files))
    except (ValidationError, ValueError, InvalidSignature):
        raise BundleRejected(f"its seal is broken: {SEAL_NAME} was changed; upload it again as it was sealed") from None
    return seal
