"""Where a worker listens, and where routers reach it."""

import ipaddress
import socket

import grpc

from skillway._errors import SetupError
from skillway._settings import Address, Tls, host_and_port, server_credentials


def bind(server: grpc.aio.Server, listen: str, advertise: str, tls: Tls, has_token: bool, allow_plaintext: bool) -> str:
    """Binds `listen`, unless that would expose the worker, and returns the URL for routers."""
    wanted = Address.parse(listen)
    try:
        ip = ipaddress.ip_address(socket.getaddrinfo(wanted.host, None, type=socket.SOCK_STREAM)[0][4][0])
    except OSError as error:
        raise SetupError(f"cannot listen on {listen}: {error}") from None
    credentials = server_credentials(tls)
    if not ip.is_loopback and not has_token:
        raise SetupError(f"refusing to listen on {listen}, beyond loopback, with no credentials; set SKILLWAY_TOKEN")
    if not ip.is_loopback and not credentials and not allow_plaintext:
        raise SetupError(
            f"refusing to listen on {listen}, beyond loopback, without TLS; set SKILLWAY_TLS_CERT and "
            "SKILLWAY_TLS_KEY, or SKILLWAY_ALLOW_PLAINTEXT=true if a proxy or the network encrypts for you"
        )
    if ip.is_unspecified and not advertise:
        raise SetupError(f"routers cannot connect to {listen}; say where they reach the worker in SKILLWAY_ADVERTISE")
    target = host_and_port(str(ip), wanted.port)
    try:
        port = server.add_secure_port(target, credentials) if credentials else server.add_insecure_port(target)
    except RuntimeError:
        raise SetupError(f"cannot listen on {listen}: the port is taken, or the TLS files do not match") from None

    reachable = advertise or str(ip)
    if "://" not in reachable:
        has_port = reachable.count(":") == 1 or "]:" in reachable
        authority = reachable if has_port else host_and_port(reachable.strip("[]"), port)
        reachable = f"{'https' if credentials else 'http'}://{authority}"
    return str(Address.parse(reachable))
