"""What a report calls classes and groups, where the file has labels for their codes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from dimred_cli.rows.labels import number_key


def shown_names(
    keys: Sequence[str], codes: Sequence[str], value_labels: Iterable[tuple[float | str, str]]
) -> tuple[str, ...]:
    """Each key's value label, or else its code. Those that would share a name show their codes too."""
    labels = {_key(code): _tidy(label) for code, label in value_labels}
    names = [labels.get(key) or code for key, code in zip(keys, codes)]
    uses = Counter(names)
    return tuple(name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, codes))


def _key(code: float | str) -> str:
    return _tidy(code) if isinstance(code, str) else number_key(str(code), ".")


def _tidy(text: str) -> str:
    return normalize("NFC", " ".join(text.split()))
