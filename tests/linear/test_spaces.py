import pytest

import manyarms as ma
from manyarms.linear import Arms


def test_names_alone_give_unrelated_arms_to_which_a_name_can_be_added(tmp_path):
    with ma.Study.create(tmp_path / "s.db", Arms(names=["A", "B"])) as study:
        study.observe("B", 1.0)
        study.add("C")
    space = ma.Study.open(tmp_path / "s.db").space
    assert space.names == ("A", "B", "C") and space.unrelated
    assert not Arms([[1, 0], [1, 0]]).unrelated


@pytest.mark.parametrize("names", [None, [], range(2001)])
def test_arms_without_features_need_some_names_and_not_too_many(names):
    with pytest.raises(ma.InputError, match="names"):
        Arms(names=names)
