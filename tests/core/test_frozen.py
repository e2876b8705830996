from dataclasses import FrozenInstanceError

import pytest

from dimred_cli.core.notices import Notice


def test_a_frozen_value_behaves_as_a_frozen_dataclass():
    notice = Notice("heywood", "text")
    assert notice == Notice("heywood", "text") != Notice("heywood", "other") and notice != ("heywood", "text")
    assert len({notice, Notice("heywood", "text")}) == 1
    assert repr(notice) == "Notice(code='heywood', message='text')"
    with pytest.raises(FrozenInstanceError):
        notice.code = "few-rows"


@pytest.mark.parametrize(
    ("values", "named"),
    [(["heywood"], {}), (["heywood", "a", "b"], {}), (["heywood", "a"], {"code": "b"}), (["heywood", "a"], {"c": 1})],
)
def test_a_missing_surplus_repeated_or_unknown_value_is_refused(values, named):
    with pytest.raises(TypeError):
        Notice(*values, **named)
