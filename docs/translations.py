"""Brings each language's dimred.po up to date with the phrases in the source, and compiles it for gettext.

A new phrase gets an empty translation, which the tests refuse until it is filled in.
"""

from io import BytesIO
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

PACKAGE = Path(__file__).parent.parent / "dimred_cli"
COMMENT = "# A machine translation. Write no particle after an inserted name, since its form would depend on the name."


class PlainCatalog(Catalog):
    """A catalogue whose header has only what gettext needs, and no dates, so that its files are repeatable."""

    @property
    def mime_headers(self):
        return [pair for pair in super().mime_headers if pair[0] in ("Language", "Plural-Forms", "Content-Type")]


def updated(path):
    """The catalogue of the phrases in the source, with the translations that the file at `path` has for them."""
    language = path.parts[-3]
    earlier = read_po(BytesIO(path.read_bytes()), language)
    catalog = PlainCatalog(language, header_comment=COMMENT, fuzzy=False)
    for _, _, text, _, _ in extract_from_dir(PACKAGE, keywords={"phrase": (1,), "plural": (1, 2)}):
        known = earlier.get(text)
        catalog.add(text, known.string if known else None).flags.clear()
    return catalog


def files():
    """The contents of each .po and .mo file, by path."""
    contents = {}
    for path in PACKAGE.glob("locale/*/LC_MESSAGES/dimred.po"):
        catalog, text, compiled = updated(path), BytesIO(), BytesIO()
        write_po(text, catalog, width=0)
        write_mo(compiled, catalog)
        contents |= {path: text.getvalue(), path.with_suffix(".mo"): compiled.getvalue()}
    return contents


if __name__ == "__main__":
    for path, content in files().items():
        path.write_bytes(content)
