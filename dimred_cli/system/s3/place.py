"""A `Location` on S3. A folder is a prefix that some object has."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, ClassVar, cast

from pyarrow import fs

from dimred_cli.core.frozen import frozen
from dimred_cli.system.addresses import S3
from dimred_cli.system.location import Location, is_a_note
from dimred_cli.system.replacement import Replacement
from dimred_cli.system.s3.client import Refused, asking, key_of, require_bucket, store_of
from dimred_cli.system.s3.reading import ObjectStamp, look_up
from dimred_cli.system.s3.upload import Upload
from dimred_cli.system.watching import StoreFailure, answers, watch


@frozen
class S3Location(Location):
    """Keys may be allowed to write and not to look. Only `exists`, `listed` and the reads report a refusal."""

    ignores_case: ClassVar[bool] = False
    shell_expands: ClassVar[bool] = False

    def __truediv__(self, name: str) -> "S3Location":
        return S3Location(f"{self._url}/{name}")

    @property
    def _url(self) -> str:
        return self.path.removesuffix("/")

    @property
    def _is_bucket(self) -> bool:
        return "/" not in key_of(self.path)

    @property
    def name(self) -> str:
        return "" if self._is_bucket else self.path.rpartition("/")[2]

    @property
    def parent(self) -> "S3Location":
        return self if self._is_bucket else S3Location(self.path.rpartition("/")[0])

    def exists(self) -> bool:
        return self._is_object() or self._is_prefix()

    def is_file(self) -> bool:
        with suppress(Refused):
            return self._is_object()
        return False

    def is_folder(self) -> bool:
        with suppress(Refused):
            return not self._is_object() and self._is_prefix()
        return False

    def is_stream(self) -> bool:
        return False

    def descriptor(self) -> None:
        return None

    def names_a_folder(self) -> bool:
        return self._is_bucket or self.path.endswith("/") or self.is_folder()

    def is_within(self, other: Location) -> bool:
        return f"{self._url}/".startswith(f"{other.followed().path}/")

    def is_read_by(self, source: Location) -> bool:
        return source == self

    def followed(self) -> Location:
        return S3Location(self._url)

    def listed(self) -> list[str]:
        return list(self._listing())

    def names_inside(self) -> list[str]:
        with suppress(Refused):
            return self.listed()
        return []

    def below(self) -> Iterator[tuple[Location, tuple[str, ...]]]:
        listings = answers().listings
        inner = [(self / name).path for name, is_folder in self._listing().items() if is_folder]
        if not listings.keys() >= {self._url, *inner}:
            listings.update(self._ask_for_listings(recursive=True))
        return self._walk(listings, ())

    def _walk(
        self, listings: dict[str, dict[str, bool]], parts: tuple[str, ...]
    ) -> Iterator[tuple[Location, tuple[str, ...]]]:
        listing = listings[self._url] if self._url in listings else self._listing()
        for name, is_folder in sorted(listing.items()):
            if is_a_note(name):
                continue
            yield self / name, (*parts, name)
            if is_folder:
                yield from (self / name)._walk(listings, (*parts, name))

    def first_bytes(self) -> bytes:
        return self.stamp().first_bytes() if self.is_file() else b""

    def open(self) -> BinaryIO:
        return self.stamp().open()

    @contextmanager
    def as_local_file(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "copy")
            with self.open() as source, open(path, "wb") as copy:
                shutil.copyfileobj(source, copy)
            yield path

    def stamp(self) -> ObjectStamp:
        stamp = self._looked_up()
        if stamp is None:
            reason = "it is a folder" if self._is_prefix() else "there is no such object"
            raise FileNotFoundError(errno.ENOENT, reason)
        watch(stamp)
        return stamp

    def replacement(self) -> Replacement:
        return Upload(self)

    def _looked_up(self) -> ObjectStamp | None:
        if self._is_bucket or self.path.endswith("/"):
            return None
        stamps = answers().stamps
        if self.path not in stamps:
            stamps[self.path] = look_up(self.path)
        return cast(ObjectStamp | None, stamps[self.path])

    def _beside(self) -> dict[str, bool] | None:
        """The listing of its folder, if that is known already."""
        return None if self._is_bucket or not self.name else answers().listings.get(self.parent.path)

    def _is_object(self) -> bool:
        if (beside := self._beside()) is not None:
            return beside.get(self.name) is False
        stamp = self._looked_up()
        # Some tools mark a folder with an empty object of the same name.
        return stamp is not None and (stamp.size > 0 or not self._is_prefix())

    def _is_prefix(self) -> bool:
        return bool(self._listing()) or self._is_bucket

    def _listing(self) -> dict[str, bool]:
        if (beside := self._beside()) is not None and not beside.get(self.name):
            return {}
        listings = answers().listings
        if self._url not in listings:
            listings.update(self._ask_for_listings(recursive=False))
        return listings[self._url]

    def _ask_for_listings(self, recursive: bool) -> dict[str, dict[str, bool]]:
        store = store_of(self.path)
        with asking("read", self.path):
            found = store.get_file_info(fs.FileSelector(key_of(self.path), allow_not_found=True, recursive=recursive))
        if not found:
            # Keys that are limited to a prefix may not ask about the bucket.
            with suppress(Refused):
                require_bucket(self.path)
        listings: dict[str, dict[str, bool]] = {self._url: {}}
        folders = {entry.path for entry in found if entry.type == fs.FileType.Directory}
        for entry in found:
            if recursive and entry.type == fs.FileType.File:
                _require_plain_key(entry, folders)
            folder, _, name = entry.path.rpartition("/")
            listings.setdefault(S3 + folder, {})[name] = entry.path in folders
        return listings


def _require_plain_key(entry: fs.FileInfo, folders: set[str]) -> None:
    """Refuse an object that no path in a tree of folders could name, since its rows would be skipped."""
    if re.search(r"/\.{0,2}/", entry.path):
        raise StoreFailure(f"The key of {S3}{entry.path} has //, /./ or /../ in it. Copy it to a key without that.")
    if entry.size and entry.path in folders:
        raise StoreFailure(f"{S3}{entry.path} is both an object and a folder. Rename the object.")
