"""Telling a stream's address from a file's name, and naming it without its secrets."""

import os
import re

from shiplab.media.files import PathLike

_ONE_SLASH = re.compile(r"(rtsps?|rtmps?|https?):/", re.IGNORECASE)  # a typing slip, or an address put through Path
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*(?=:)", re.IGNORECASE)
# A password may hold an unescaped / ? or #. So an @ past the first of those leaves it unclear which part is the host.
_HOST_AND_PORT = re.compile(r"[^/]*://(?:[^/?#]*@)?((?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?)(?:[/?#][^@]*)?")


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
