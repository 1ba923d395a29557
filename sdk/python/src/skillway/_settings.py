"""The SKILLWAY_* variables, addresses and TLS files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import grpc

from skillway._errors import SetupError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def setting(name: str, default: str = "") -> str:
    return os.environ.get(f"SKILLWAY_{name}", "").strip() or default


def switch(name: str) -> bool:
    text = setting(name, "false")
    if text not in ("true", "false"):
        raise SetupError(f"SKILLWAY_{name} must be true or false")
    return text == "true"


def count(name: str, default: str) -> int:
    text = setting(name, default)
    if not text.isdecimal():
        raise SetupError(f"SKILLWAY_{name} must be a whole number")
    return int(text)


def seconds(name: str, default: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h)", setting(name, default))
    if not match:
        raise SetupError(f"SKILLWAY_{name} must be a time such as 500ms, 30s or 2m")
    return float(match[1]) * _SECONDS[match[2]]


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        try:
            url = urlsplit(text if "://" in text else f"http://{text}")
            if url.scheme in ("http", "https") and url.hostname and url.path in ("", "/"):
                tls = url.scheme == "https"
                return cls(url.hostname, (443 if tls else 80) if url.port is None else url.port, tls)
        except ValueError:
            pass
        raise SetupError(f"{text!r} is not an address; write it like http://127.0.0.1:7400")

    def __str__(self) -> str:
        return f"{'https' if self.tls else 'http'}://{host_and_port(self.host, self.port)}"


def addresses(given: str | Sequence[str]) -> list[Address]:
    return [Address.parse(text) for text in (given.split(",") if isinstance(given, str) else given)]


@dataclass(frozen=True)
class Tls:
    """PEM files: the authorities to trust in place of the system's, and this process's certificate and key.

    With `mutual`, a worker takes only routers that have a certificate from `ca`.
    """

    ca: str | Path | None = None
    cert: str | Path | None = None
    key: str | Path | None = None
    mutual: bool = False

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise SetupError("SKILLWAY_TLS_CERT and SKILLWAY_TLS_KEY go together; one of them is missing")
        if self.mutual and not (self.ca and self.cert):
            raise SetupError("mutual TLS needs SKILLWAY_TLS_CERT, SKILLWAY_TLS_KEY and SKILLWAY_TLS_CA")
        for file in (self.ca, self.cert, self.key):
            _read_pem(file)


def tls_settings() -> Tls:
    return Tls(setting("TLS_CA"), setting("TLS_CERT"), setting("TLS_KEY"), switch("TLS_MUTUAL"))


def client_credentials(tls: Tls) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(_read_pem(tls.ca), _read_pem(tls.key), _read_pem(tls.cert))


def server_credentials(tls: Tls) -> grpc.ServerCredentials | None:
    key, cert = _read_pem(tls.key), _read_pem(tls.cert)
    if not key or not cert:
        return None
    return grpc.ssl_server_credentials([(key, cert)], _read_pem(tls.ca) if tls.mutual else None, tls.mutual)


def _read_pem(file: str | Path | None) -> bytes | None:
    if not file:
        return None
    try:
        content = Path(file).read_bytes()
    except OSError as error:
        raise SetupError(f"{file}: {error.strerror}") from None
    if b"-----BEGIN" not in content:
        raise SetupError(f"{file} is not a PEM file")
    return content
