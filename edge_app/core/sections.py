"""What every table of a config file shares: value types, strict keys, and faults explained in plain words."""

import difflib
import os
import re
import unicodedata
from datetime import time
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, Field, SecretStr, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from edge_app.core.files import read_text

MAX_FILE_BYTES = 1_000_000
"""For a config or a password file. A larger one is some other file."""
HIGHEST_PORT = 65535
MOST_FAULTS_SHOWN = 10
LONGEST_PLACE_SHOWN = 100
"""Characters. A fault's place holds keys that the user wrote, which may be of any length."""
PLAIN_WORDS = {
    "missing": "missing; add it",
    "string_type": "it should be text; put it in quotes",
    "list_type": "it should be a list, in square brackets",
    "tuple_type": "it should be a list, in square brackets",
}
"""For the commonest of pydantic's faults, whose own words are Python's."""
LISTS_OF_TABLES = ("camera", "notify")


def _topic_level(name: str) -> str:
    if not re.fullmatch(r"\w([\w.-]{0,62}\w)?", name) or not unicodedata.is_normalized("NFKC", name):
        raise ValueError("use up to 64 letters, digits, dots, dashes and underscores, since it becomes part of a topic")
    return name


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", "")
    try:
        return Path(folder, Path(os.path.expandvars(path)).expanduser())
    except RuntimeError:
        raise ValueError("the name after ~ is no user's; write the whole path") from None


def existing(path: Path) -> Path:
    try:
        found = path.exists()
    except OSError as error:
        raise ValueError(f"{path} cannot be reached ({error.strerror}); check its folder") from None
    if not found:
        raise ValueError(f"{path} does not exist; check the path")
    return path


def is_loopback(host: str) -> bool:
    """Whether a name or an address is this machine itself. No name is looked up."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def within_hours(local: time, start: time, end: time) -> bool:
    if start <= end:
        return start <= local < end
    return local >= start or local < end  # over midnight


def read_secret(path: Path) -> SecretStr:
    return SecretStr(read_text(path, MAX_FILE_BYTES).rstrip("\r\n"))


Name = Annotated[str, AfterValidator(_topic_level)]
Place = Annotated[Path, AfterValidator(beside_config)]
File = Annotated[Place, AfterValidator(existing)]
Seconds = Annotated[float, Field(ge=0, le=24 * 3600)]


class Section(BaseModel, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True):
    """One table of the config. An unknown key is a fault, since it is most often a misspelt one."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any, info: ValidationInfo) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                advice = f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(cls.model_fields)}"
                if homes := _homes_of(key, (info.context or {}).get("whole")):
                    advice = f"it belongs {' or '.join(homes)}"
                raise ValueError(f"unknown key {key!r}; {advice}")
        return table


def _homes_of(key: str, whole: type[Section] | None) -> list[str]:
    """Where in the whole config a key may stand. One that is added at the end of a file falls into its last table."""
    homes = []
    for name, field in whole.model_fields.items() if whole else ():
        is_list = get_origin(field.annotation) is list
        table = get_args(field.annotation)[0] if is_list else field.annotation
        if name == key:
            homes.append("at the top level, above the first [table]")
        elif key in getattr(table, "model_fields", ()):
            homes.append(f"under [[{name}]]" if is_list else f"under [{name}]")
    return homes


class Login(Section):
    """A table with a username and a password, which may stand in a file of its own."""

    username: str | None = None
    password: SecretStr | None = None
    password_file: File | None = None

    @model_validator(mode="after")
    def _read_password(self) -> Self:
        if self.password_file:
            if self.password:
                raise ValueError("give password or password_file, not both")
            self.password = read_secret(self.password_file)
        if self.password and not self.username:
            raise ValueError("a password needs a username; add one")
        return self


def explain(error: ValidationError) -> str:
    return explain_faults(error.errors())


def explain_faults(errors: list[ErrorDetails]) -> str:
    """Each fault with its place, and never the value, which may be a password."""
    faults = []
    for fault in errors[:MOST_FAULTS_SHOWN]:
        where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
        what = PLAIN_WORDS.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "list_type" and where in LISTS_OF_TABLES:
            what = f"start each one with [[{where}]], in two pairs of brackets"
        faults.append(f"{where[:LONGEST_PLACE_SHOWN]}: {what}" if where else what)
    return " | ".join(faults)
