"""Which URLs may stand for a path. No message here repeats the URL, since it may hold keys."""

import re

from dimred_cli.core.errors import UsageError

S3 = "s3://"
# One letter would be a drive.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_KEYS_IN_URL = re.compile(
    r"s3[an]?://([^/,]*[:@]|.*[?&][\w-]*(key|secret|token|signature|credential)[\w-]*=)", re.IGNORECASE
)
_REMEDIES = {
    **dict.fromkeys(("s3a", "s3n", "S3"), "Write it as s3://bucket/key."),
    "file": "Give the path alone.",
    **dict.fromkeys(("http", "https"), "Download the file first, or pipe it in with curl."),
}
_OTHER_REMEDY = "Copy the file here, or use the store's S3 interface, with s3:// and AWS_ENDPOINT_URL."


def refuse_keys(text: str) -> None:
    if _KEYS_IN_URL.search(text):
        raise UsageError(
            "An s3:// URL may hold only a bucket and a key. Give the access keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and the server in AWS_ENDPOINT_URL."
        )


def is_on_s3(path: str) -> bool:
    """Raises UsageError at any other URL, and at one that cannot name an object."""
    scheme = _SCHEME.match(path)
    if not scheme:
        return False
    if scheme[0] != S3:
        remedy = _REMEDIES.get(scheme[1], _OTHER_REMEDY)
        raise UsageError(f"dimred reads and writes paths and s3:// URLs, not {scheme[0]}. {remedy}")
    refuse_keys(path)
    bucket, *names = path.removeprefix(S3).removesuffix("/").split("/")
    if not _BUCKET.fullmatch(bucket):
        raise UsageError("An s3:// URL must begin with the whole name of one bucket, as in s3://bucket/key.")
    # Some servers tidy these away and others do not, so two spellings might name one object.
    if {"", ".", ".."}.intersection(names):
        raise UsageError(f"{path} has //, . or .. in its key. Write the key without them.")
    return True
