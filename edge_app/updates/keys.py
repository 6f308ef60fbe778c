"""Ed25519 keys for bundles, each one line of base64: the private key in a file, and the public one in a config."""

import base64
from contextlib import suppress
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from edge_app.core.errors import AisledError
from edge_app.core.files import replace_file

PREFIX = b"aisled-signing-key-1 "


def new_key(path: Path) -> SigningKey:
    if path.exists():
        raise AisledError(f"{path} exists, and devices may trust it; choose another name")
    key = SigningKey.generate()
    replace_file(path, PREFIX + base64.b64encode(bytes(key)) + b"\n", 0o600)
    return key


def load_key(path: Path) -> SigningKey:
    with suppress(ValueError):
        if (line := path.read_bytes()).startswith(PREFIX):
            return SigningKey(base64.b64decode(line.removeprefix(PREFIX)))
    raise AisledError(f"{path} is not a signing key; make one with `aisled bundle key`")


def public_line(key: SigningKey) -> str:
    return base64.b64encode(bytes(key.verify_key)).decode()


def is_signed(message: bytes, signature: bytes, trusted: list[str]) -> bool:
    for line in trusted:
        with suppress(BadSignatureError, ValueError):
            VerifyKey(base64.b64decode(line)).verify(message, signature)
            return True
    return False
