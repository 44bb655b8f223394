"""Reads the argument that names a source, which may hold a password."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from stepmesh.langgraph._importing._source import Unusable

# SQLAlchemy's URLs, which many applications keep in their settings, also name a driver.
_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9]*)(?:\+\w+)?://(?:(?P<user>.*)@)?(?P<rest>.*)", re.DOTALL | re.IGNORECASE)
_PASSWORD = re.compile(r"password\s*=\s*(?:'((?:\\.|[^'])*)'|([^\s&]+))", re.IGNORECASE)


@dataclass
class Address:
    """`kind` is "postgres", "sqlite" or "server". `location` is for that kind's library."""

    kind: str
    location: str = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: list[str] = field(default_factory=list, repr=False)

    def without_secrets(self, text: str) -> str:
        forms = {form for secret in self.secrets for form in (secret, unquote(secret)) if form}
        for form in sorted(forms, key=len, reverse=True):
            text = text.replace(form, "***")
        return text


def parse(source: str, headers: list[str]) -> Address:
    """No error of this holds any part of the source."""
    address = _parse_source(source)
    address.secrets += [quoted or bare for quoted, bare in _PASSWORD.findall(source)]
    if headers and address.kind != "server":
        raise Unusable("--header is for a server's URL")
    for header in headers:
        name, _, value = (part.strip() for part in header.partition(":"))
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise Unusable("--header must be `NAME: VALUE`, in one line of ASCII")
        address.headers[name] = value
        address.secrets += [value, value.split()[-1]]
    return address


def _parse_source(source: str) -> Address:
    url = _URL.fullmatch(source)
    if url is None:
        return _connection_string(source) if "=" in source and not Path(source).is_file() else Address("sqlite", source)
    scheme = url["scheme"].lower()
    user = url["user"] or ""
    if scheme == "sqlite":
        return Address("sqlite", source.partition("://")[2].removeprefix("/"))
    # A library would take a part of such a password for the host, and name that in its error.
    if re.search(r"[@/?#\s]", user):
        raise Unusable("the URL has a character such as @ or / in its password or before a later @; percent-encode it")
    secrets = [user.partition(":")[2]]
    if scheme in ("postgres", "postgresql"):
        return Address("postgres", f"postgresql://{source.partition('://')[2]}", secrets=secrets)
    if scheme not in ("http", "https"):
        raise Unusable("a source's URL must start with postgresql://, sqlite://, http:// or https://")
    basic = base64.b64encode(unquote(user).encode()).decode()
    headers = {"Authorization": f"Basic {basic}"} if user else {}
    return Address("server", f"{scheme}://{url['rest'].rstrip('/')}", headers, [*secrets, basic])


def _connection_string(source: str) -> Address:
    """libpq would quote a word that it cannot read, which may be the rest of a password that has a space."""
    if not re.fullmatch(r"(?:\s*\w+\s*=\s*(?:'(?:\\.|[^'\\])*'|[^\s']+))+\s*", source):
        raise Unusable("the source is no file, no URL and no connection string of KEY=VALUE pairs")
    return Address("postgres", source)
