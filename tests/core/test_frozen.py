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
