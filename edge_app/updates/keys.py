"""Ed25519 keys for bundles. The private key is a PEM file; a public key is one line of base64 for a config."""

import base64
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_app.errors import AisledError
from edge_app.files import replace_file


def new_key(path: Path) -> Ed25519PrivateKey:
    if path.exists():
        raise AisledError(f"{path} exists, and devices may trust it; choose another name")
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    replace_file(path, pem, 0o600)
    return key


def load_key(path: Path) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError):
        if isinstance(key := serialization.load_pem_private_key(path.read_bytes(), None), Ed25519PrivateKey):
            return key
    raise AisledError(f"{path} is not a signing key; make one with `aisled bundle key`")


def public_line(key: Ed25519PrivateKey) -> str:
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def is_signed(message: bytes, signature: bytes, trusted: list[str]) -> bool:
    for line in trusted:
        with suppress(InvalidSignature):
            Ed25519PublicKey.from_public_bytes(base64.b64decode(line)).verify(signature, message)
            return True
    return False
