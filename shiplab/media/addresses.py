"""Telling a stream's address from a file's name, and naming it without its secrets."""

import os
import re
import socket
from collections.abc import Sequence
from typing import Any

from shiplab.errors import InputError
from shiplab.media.files import PathLike

_ONE_SLASH = re.compile(r"(rtsps?|rtmps?|https?):/", re.IGNORECASE)  # a typing slip, or an address put through Path
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*(?=:)", re.IGNORECASE)
# A password may hold an unescaped / ? or #. So an @ past the first of those leaves it unclear which part is the host.
_HOST_AND_PORT = re.compile(r"[^/]*://(?:[^/?#]*@)?((?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?)(?:[/?#][^@]*)?")
_SOCKET = re.compile(r"(\w+)://([\w.-]*|\[[0-9a-fA-F:.]+\]):(\d{1,5})/?", re.ASCII)


def is_stream(source: PathLike) -> bool:
    """Whether this is an address and not a file."""
    text = os.fspath(source)
    return "://" in text or bool(_ONE_SLASH.match(text))


def source_name(source: PathLike) -> str:
    """The name to show and record. An address keeps its scheme, host and port: any other part may hold a password."""
    text = os.fspath(source)
    if not is_stream(text):
        return text
    scheme = _SCHEME.match(text)
    host = _HOST_AND_PORT.fullmatch(text)
    return f"{scheme[0] if scheme else ''}://{host[1] if host else '...'}"


def socket_address(option: str, address: str, schemes: Sequence[str]) -> tuple[str, str, int]:
    """The scheme, host and port of `SCHEME://HOST:PORT`. With no host it is this machine alone."""
    found = _SOCKET.fullmatch(address)
    if not found or found[1].lower() not in schemes or not 0 < int(found[3]) < 65536:
        forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in schemes)
        raise InputError(f"{option} is {source_name(address)}; write it as {forms}, with nothing else.")
    return found[1].lower(), found[2].strip("[]") or "127.0.0.1", int(found[3])


def udp_socket(option: str, host: str, port: int) -> tuple[socket.socket, Any]:
    """A datagram socket of the host's family, and the host's address for it. IPv4 is preferred, as plotters use it."""
    try:
        family, kind, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM), key=lambda a: a[0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"{option}: the host {host} is not known ({error}).") from error
    return socket.socket(family, kind), address
