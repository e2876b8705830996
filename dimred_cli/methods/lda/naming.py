"""What a report and its figures call the classes. Tables and models keep the codes."""

from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

from dimred_cli.models.lda import LdaModel
from dimred_cli.rows.labels import number_key


def class_names(model: LdaModel, value_labels: Iterable[tuple[float | str, str]]) -> tuple[str, ...]:
    """Each class's value label, or else its code. Classes that would share a name show their codes too."""
    labels = {_key(code): _tidy(label) for code, label in value_labels}
    names = [labels.get(key) or code for key, code in zip(model.class_keys, model.classes)]
    uses = Counter(names)
    return tuple(name if uses[name] == 1 else f"{name} ({code})" for name, code in zip(names, model.classes))


def _key(code: float | str) -> str:
    return _tidy(code) if isinstance(code, str) else number_key(str(code), ".")


def _tidy(text: str) -> str:
    return normalize("NFC", " ".join(text.split()))
