"""Text that can be translated. A `Phrase` keeps its English template apart from its values until it is written.

One result can therefore go to a terminal in English and to a document in Korean. `make docs` collects the
templates that are given to `phrase` and `plural` into the .po file in locale/, and compiles that file for gettext.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from gettext import NullTranslations, translation
from pathlib import Path
from string import Formatter
from typing import Any

LANGUAGES = ("en", "ko")
ENGLISH = NullTranslations()


class Wording(str):
    """A part of a template, as opposed to a value. Only in this text does a pair of stars mark italics."""


@dataclass(frozen=True, eq=False)
class Phrase:
    """A template for `str.format` with its values, which may be phrases too. Its `str` is the English text."""

    template: str
    values: Mapping[str, Any]
    # The template to use unless the value named "count" is 1.
    plural_template: str | None = None

    def parts(self, translations: NullTranslations = ENGLISH) -> Iterator[Any]:
        """Yield the translated wording and the values in order. A value with a format, such as .1%, comes as text."""
        if self.plural_template:
            template = translations.ngettext(self.template, self.plural_template, round(self.values["count"]))
        else:
            template = self.template and translations.gettext(self.template)
        for wording, name, format_spec, _ in Formatter().parse(template):
            yield Wording(wording)
            if name is not None:
                value = self.values[name]
                if isinstance(value, Phrase):
                    yield from value.parts(translations)
                else:
                    yield format(value, format_spec) if format_spec else value

    def __str__(self) -> str:
        return translated(self)

    def __bool__(self) -> bool:
        return bool(self.template)


# A plain `str` is shown as it is in every language. It is the user's own text, or is meant for a terminal only.
Text = str | Phrase


def phrase(template: str, /, **values: object) -> Phrase:
    """Return a phrase. The template must be a literal, so that it is collected for translation."""
    return Phrase(template, values)


def plural(singular: str, plural: str, count: float, /, **values: object) -> Phrase:
    """Return a phrase whose template depends on a count, which the templates may show as {count}."""
    return Phrase(singular, {"count": count, **values}, plural)


def joined(texts: Iterable[object], separator: str = " ") -> Phrase:
    """Return the texts as one phrase with a separator between them, as in a paragraph."""
    values = {str(at): text for at, text in enumerate(texts)}
    return Phrase(separator.join(f"{{{name}}}" for name in values), values)


def listed(items: Iterable[object], max_items: int = 6, joiner: str = "and") -> Phrase:
    """Return the items as "a, b and c", or with "or". Those beyond `max_items` are only counted: "and 3 more"."""
    items = list(items)
    if len(items) > max_items:
        return phrase("{names} and {count:,} more", names=joined(items[:max_items], ", "), count=len(items) - max_items)
    if len(items) < 2:
        return joined(items)
    parts = {"names": joined(items[:-1], ", "), "last": items[-1]}
    return phrase("{names} or {last}", **parts) if joiner == "or" else phrase("{names} and {last}", **parts)


def translated(text: Text, translations: NullTranslations = ENGLISH) -> str:
    """Return the text as a plain string in the language of `translations`."""
    if isinstance(text, str):
        return text
    return "".join(
        part.replace("*", "") if isinstance(part, Wording) else str(part) for part in text.parts(translations)
    )


def load_translations(language: str) -> NullTranslations:
    """Return the translations into one of `LANGUAGES`."""
    return ENGLISH if language == "en" else translation("dimred", Path(__file__).parent.parent / "locale", [language])
