"""The trusted certificates, loaded once. That takes about 50 ms, which each new HTTP client would spend again."""

import os
from functools import lru_cache
from pathlib import Path
from ssl import SSLContext

import httpx

from acm_schemas.system.files import file_stamp


def tls_context() -> SSLContext:
    """What httpx would build for itself. It is built again if the environment's certificates have changed."""
    places = [os.environ.get(name, "") for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")]
    return _loaded(tuple((place, file_stamp(Path(place))) for place in places if place))


@lru_cache(maxsize=1)
def _loaded(_certificates: object) -> SSLContext:
    return httpx.create_ssl_context()
