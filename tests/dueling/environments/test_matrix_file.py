import numpy as np
import pytest

import manyarms as ma
from manyarms.dueling import PreferenceMatrix

MATRIX = [[0.5, 0.6, 0.7], [0.4, 0.5, 0.8], [0.3, 0.2, 0.5]]
BARE = "0.5,0.6,0.7\n0.4,0.5,0.8\n0.3,0.2,0.5\n"
NAMED = ",a,b,c\na,0.5,0.6,0.7\nb,0.4,0.5,0.8\nc,0.3,0.2,0.5\n"


def read(tmp_path, text, saved_as="utf-8", **options):
    path = tmp_path / "matrix.csv"
    path.write_bytes(text.encode(saved_as))
    return PreferenceMatrix.read(path, **options)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BARE, "012"),
        ("\ufeff" + BARE.replace("\n", "\r\n"), "012"),
        (BARE.replace(",", "\t"), "012"),
        (BARE.replace(",", "   "), "012"),
        (BARE.replace(",", ", "), "012"),
        (BARE.replace(",", ";").replace(".", ","), "012"),
        (BARE.replace("\n", ",\n\n,,,\n"), "012"),
        (BARE.replace("0.5", ""), "012"),
        (BARE.replace("0.5", "-"), "012"),
        (BARE.replace("0.6", "60%"), "012"),
        ("Win rates, 2024\n\n" + BARE + "Source: our logs\n", "012"),
        ("0,1,2\n" + BARE, "012"),
        (",0,1,2\n0,0.5,0.6,0.7\n1,0.4,0.5,0.8\n2,0.3,0.2,0.5\n", "012"),
        ("a,b,c\n" + BARE, "abc"),
        (NAMED, "abc"),
        (NAMED.partition("\n")[2], "abc"),
        ("Win rates,,,\nranker" + NAMED, "abc"),
        (NAMED.replace("0.5", ""), "abc"),
        ("a,b,ranker,c\n0.5,0.6,a,0.7\n0.4,0.5,b,0.8\n0.3,0.2,c,0.5\n", "abc"),
        ("c,b,a,\n0.7,0.6,0.5,a\n0.8,0.5,0.4,b\n0.5,0.2,0.3,c\n", "abc"),
        (",a,b,c,notes\na,0.5,0.6,0.7,new\nb,0.4,0.5,0.8\nc,0.3,0.2,0.5,\n", "abc"),
        ("id,name,a,b,c,mean\n1,a,.5,.6,.7,.6\n2,b,.4,.5,.8,.57\n3,c,.3,.2,.5,.33\n", "abc"),
        ("a,b,c,notes\n0.5,0.6,0.7,new\n0.4,0.5,0.8,\n0.3,0.2,0.5,old\n", "abc"),
        (NAMED.replace(",", ",,"), "abc"),
        (",C,A,B\na,0.7,0.5,0.6\nb,0.8,0.4,0.5\nc,0.5,0.3,0.2\n", "abc"),
        (
            NAMED.replace("a", "NA").replace("b", "007").replace("c", '"x, y"'),
            ["NA", "007", "x, y"],
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, text, names):
    matrix = read(tmp_path, text)
    np.testing.assert_allclose(matrix.matrix, MATRIX)
    assert matrix.names == tuple(names)


@pytest.mark.parametrize("header", ["", "0,1\n"])
def test_certain_wins_are_not_taken_for_a_header(tmp_path, header):
    assert read(tmp_path, header + "0.5,1\n0,0.5\n").matrix.tolist() == [[0.5, 1], [0, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("a,b\nc,d\n", "no row holds win probabilities"),
        (BARE.replace(",0.8", ""), "ragged: line 2 has 2 entries"),
        (BARE.replace("0.8", "high"), "line 2, entry 3 is 'high'"),
        (BARE.replace("0.8", "NaN"), "line 2, entry 3 is 'NaN'"),
        (BARE.replace("0.6", ""), "line 1, entry 2 is empty"),
        ("a,b,c,mean\n" + BARE.replace("\n", ",0.5\n"), "must be square"),
        (",a,b\na,0.5,0.6\nb,0.4,0.5\nc,0.3,0.2\n", "3 rows of 2 entries"),
        (BARE.rpartition("0.3")[0], "must be square"),
        (NAMED.replace("0.8", "0.9"), r"P\[b\]\[c\] = 0.9 and P\[c\]\[b\] = 0.2"),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, text, message):
    with pytest.raises(ma.InputError, match=f"matrix.csv: .*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    text = NAMED.replace("a", "é")
    with pytest.raises(ma.InputError, match="--encoding"):
        read(tmp_path, text, encoding)
    assert read(tmp_path, text, encoding, encoding=encoding).names[0] == "é"


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ma.InputError, match=r"absent\.csv: cannot read"):
        PreferenceMatrix.read(tmp_path / "absent.csv")
