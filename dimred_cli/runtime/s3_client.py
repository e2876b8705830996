"""The connection to S3, and its failures as plain messages."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pyarrow import fs

from dimred_cli.core.errors import UsageError
from dimred_cli.runtime.executor import before_fork
from dimred_cli.runtime.location import S3
from dimred_cli.runtime.watching import StoreFailure

_ATTEMPTS = 3
_SECONDS_TO_CONNECT = 5
_SECONDS_OF_SILENCE = 10
# Servers other than Amazon's commonly expect this one.
_REGION_AT_AN_ENDPOINT = "us-east-1"
_BAD_KEYS = ("INVALID_ACCESS_KEY_ID", "SIGNATURE_DOES_NOT_MATCH", "ExpiredToken", "InvalidToken")
_CODE = re.compile(r"AWS Error (\w+)(?: \(HTTP status (\d+)\))?")


class Refused(StoreFailure):
    """The keys do not allow it."""


class BadKeys(Refused):
    """The server does not accept the keys at all."""


class Rejected(StoreFailure):
    """The server answered with an error of another kind."""


@dataclass(frozen=True)
class Connection:
    endpoint: str | None
    region: str
    # It is read when a client is made, so another profile needs another client.
    profile: str | None
    certificates: str | None
    proxy: str | None


def key_of(url: str) -> str:
    """Return the path as Arrow spells it: bucket/key."""
    return url.removeprefix(S3).removesuffix("/")


def bucket_of(url: str) -> str:
    return key_of(url).partition("/")[0]


def connection_to(url: str) -> Connection:
    endpoint = _endpoint()
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    proxy = _proxy_for(endpoint or "https://s3.amazonaws.com")
    if not region and proxy and not endpoint:
        raise UsageError("A bucket's region cannot be looked up through a proxy. Set AWS_REGION.")
    if not region:
        region = _REGION_AT_AN_ENDPOINT if endpoint else _region_at_amazon(bucket_of(url))
    return Connection(endpoint, region, os.environ.get("AWS_PROFILE"), os.environ.get("AWS_CA_BUNDLE") or None, proxy)


def _proxy_for(endpoint: str) -> str | None:
    """Return the proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY give for a server. Arrow itself ignores them."""
    address = urlsplit(endpoint)
    proxy = getproxies().get(address.scheme)
    if not proxy or proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def store_of(url: str) -> fs.S3FileSystem:
    """Each process takes its keys from its own environment, by Amazon's usual chain."""
    return _client(connection_to(url))


def _endpoint() -> str | None:
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint):
        raise UsageError("AWS_ENDPOINT_URL and AWS_ENDPOINT_URL_S3 take https://HOST:PORT or http://HOST:PORT alone.")
    return endpoint.removesuffix("/") if endpoint else None


@cache
def _region_at_amazon(bucket: str) -> str:
    try:
        return fs.resolve_s3_region(bucket)
    except OSError:
        raise StoreFailure(
            f"Cannot find the region of the bucket {bucket} at Amazon. Check its name and the network, or "
            "set AWS_REGION, or AWS_ENDPOINT_URL for another server."
        ) from None


@cache
def _client(connection: Connection) -> fs.S3FileSystem:
    return fs.S3FileSystem(
        endpoint_override=connection.endpoint,
        region=connection.region,
        tls_ca_file_path=connection.certificates,
        proxy_options=connection.proxy,
        connect_timeout=_SECONDS_TO_CONNECT,
        request_timeout=_SECONDS_OF_SILENCE,
        retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        # A small object is then written in one request.
        allow_delayed_open=True,
    )


# A child must not share the parent's connections. The parent connects again when it needs to.
before_fork(_client.cache_clear)


def require_bucket(url: str) -> None:
    with asking("read", url):
        found = store_of(url).get_file_info(bucket_of(url))
    if found.type == fs.FileType.NotFound:
        raise _no_bucket(url)


def _no_bucket(url: str) -> StoreFailure:
    return StoreFailure(
        f"Cannot reach {url}: there is no bucket {bucket_of(url)} at {_server()}. Check its name and AWS_ENDPOINT_URL."
    )


@contextmanager
def asking(verb: str, url: str) -> Iterator[None]:
    """Word the store's errors. The server's own words are never repeated, since they may quote the keys."""
    try:
        yield
    except OSError as error:
        found = _CODE.search(str(error))
        if not found:
            raise
        raise _failure(verb, url, found[1], found[2], str(error)) from None


def _failure(verb: str, url: str, code: str, status: str | None, text: str) -> StoreFailure:
    start = f"Cannot {verb} {url}:"
    if code == "NO_SUCH_BUCKET":
        return _no_bucket(url)
    bad_keys = any(sign in text for sign in _BAD_KEYS)
    if bad_keys or code == "ACCESS_DENIED" or status in ("401", "403"):
        kind = BadKeys if bad_keys else Refused
        return kind(
            f"{start} access was refused. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and "
            f"that those keys may {verb} there."
        )
    if code in ("NETWORK_CONNECTION", "REQUEST_TIMEOUT"):
        return StoreFailure(
            f"Cannot reach {url}: {_server()} does not answer, or the connection failed. Check the server, the "
            "network and AWS_ENDPOINT_URL, and run again. A private certificate needs AWS_CA_BUNDLE."
        )
    if status == "301":
        return StoreFailure(f"{start} the bucket is in another region. Set AWS_REGION to the bucket's own.")
    answer = f"HTTP status {status}" if status else code
    return Rejected(f"{start} {_server()} answered {answer}. Check the server and AWS_REGION, and run again.")


def _server() -> str:
    endpoint = _endpoint()
    return urlsplit(endpoint).netloc if endpoint else "Amazon S3"
