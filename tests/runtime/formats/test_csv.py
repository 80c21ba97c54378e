import numpy as np
import pytest

from gatec_runtime.errors import InputError
from gatec_runtime.formats import csv_rows, spool
from gatec_runtime.formats import text as text_files
from gatec_runtime.formats.csv_vectors import read_csv, write_csv
from gatec_runtime.support.values import to_int

WIDTHS = {"a": 8, "en": 1, "wide": 70}


@pytest.fixture(params=["whole", "in pieces"])
def read(tmp_path, request, monkeypatch):
    if request.param == "in pieces":
        for module, name in ((text_files, "_PIECE"), (csv_rows, "_PIECE"), (spool, "_IN_MEMORY")):
            monkeypatch.setattr(module, name, 8)

    def arrays(text, widths=WIDTHS, expected=False, encoding="utf-8"):
        (tmp_path / "v.csv").write_bytes(text.encode(encoding))
        found = read_csv(tmp_path / "v.csv", widths, ["clk"], expected, ignored=["y"])
        return {name: array.tolist() for name, array in found.items()}

    return arrays


@pytest.mark.parametrize(
    "text",
    [
        "a,en\n5,1\n254,0\n",
        "a;en\r\n5;1\r\n\r\n;\r\n-2;0",
        "\ufeffa\ten\n0x05\t0b1\n8'hFE\t1'b0\n",
        "Vectors for a, run 3\na\n\n A , EN ,\n +5 , TRUE ,\n \u22122 , false ,\n",
        'sep=;\n;"a[7:0]";"en";y\n;"5,00";"1";9\n# note\n;"8\'sb1111_1110";"0";9\n',
        "cycle,a,en\n1,5.0,1\n2,-8'd2,0\n",
    ],
)
def test_files_as_spreadsheets_save_them(read, text):
    assert read(text) == {"a": [[5, 254]], "en": [[1, 0]]}


def test_unicode_text_from_a_spreadsheet(read):
    assert read("a\ten\r\n5\t1\r\n", encoding="utf-16") == {"a": [[5]], "en": [[1]]}


def test_data_sets_may_be_interleaved(read):
    assert read("dataset,a\n1,3\n0,1\n1,4\n0,2") == {"a": [[1, 2], [3, 4]]}


def test_wide_values_become_words(read):
    assert read(f"wide\n{2**69 + 1}\n-1") == {"wide": [[[1, 32], [2**64 - 1, 63]]]}


def test_x_is_masked_in_expected_values(read):
    found = read("a,en\nx,1\n0x1x,1\n8'bx1,1\n4'bz,1\n7,0", expected=True)
    assert found == {"a": [[0, 16, 1, 0, 7]], "a.mask": [[0, 0xF0, 1, 0xF0, 0xFF]], "en": [[1, 1, 1, 1, 0]]}


def test_x_in_a_stimulus_is_0_with_a_warning(read, caplog):
    assert read("a\n0x1x") == {"a": [[16]]}
    assert "'a' has x or z bits" in caplog.text


def test_a_column_of_remarks_is_skipped_with_a_warning(read, caplog):
    assert read("a,Notes\n1,after reset\n2,\n3,case 3") == {"a": [[1, 2, 3]]}
    assert "'Notes' is not a port and has no numbers" in caplog.text


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ('a\n1\n""\n3\n', "v.csv:3: this row's only cell is empty"),
        ("a\n1\n\n3\n", "v.csv:3: this row's only cell is empty"),
        ("7,1\na,y\n1,1\n3,1\n", "v.csv:1: this row has values but is above the header, in line 2"),
        ("Step,a\nfirst,1\n#2 again,2\nlast,3\n", "v.csv:3: this row has values but starts with #"),
        ('a,Notes\n1,"one\n2,two\n2,"two\n3,\n', "v.csv:4: a quoted cell that ends here holds what looks like a row"),
    ],
)
def test_no_row_that_may_be_a_cycle_is_skipped_without_a_warning(read, caplog, text, warning):
    assert read(text) == {"a": [[1, 3]]}
    assert warning in caplog.text


def test_titles_comments_and_empty_rows_are_skipped_without_a_word(read, caplog):
    assert read("Run,3\n\na,en\n1,1\n,\n#2,0\n# then, a pause\n\n3,0\n\n") == {"a": [[1, 3]], "en": [[1, 0]]}
    assert read("a\n1\n3\n\n\n") == {"a": [[1, 3]]}
    assert not caplog.text


def test_a_remark_may_have_several_lines(read):
    assert read('a,Notes\n1,"one,\nand more\n\nof it"\n2,5" disk\n3,') == {"a": [[1, 2, 3]]}


@pytest.mark.parametrize("width", [1, 8, 49, 63, 64, 65, 128, 131])
def test_plain_numbers_of_every_length(read, width):
    values = [(0x9E3779B97F4A7C15F39CC0605CEDC8341 >> shift) % 2**width for shift in range(0, 133, 3)] + [2**width - 1]
    found = read("p,q\n" + "".join(f"{value},{value:#x}\n" for value in values), {"p": width, "q": width})
    assert [to_int(value) for value in np.array(found["p"][0], np.uint64)] == values and found["p"] == found["q"]


@pytest.mark.parametrize("header", ["dataset,dataset", "data set,dataset", "Data Set,DATASET"])
def test_a_port_called_dataset_takes_the_last_such_column(read, header):
    assert read(f"{header}\n0,7\n1,9", {"dataset": 4}) == {"dataset": [[7], [9]]}
    assert read("dataset\n7\n9", {"dataset": 4}) == {"dataset": [[7, 9]]}


def test_exact_case_tells_similar_ports_apart(read):
    assert read("Ab,aB\n1,0", {"Ab": 1, "aB": 1}) == {"Ab": [[1]], "aB": [[0]]}
    with pytest.raises(InputError, match="could be any of the ports Ab, aB"):
        read("ab\n1", {"Ab": 1, "aB": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,wide\n1,1\n1,1.2E+17", r"v.csv:3: '1.2E\+17' in cell B3 \(column 'wide'\) looks rounded"),
        ("wide\n1.000", "separator for thousands"),
        ("a\n256", "too wide for the port's 8 bits"),
        ("a\n-129", "too wide"),
        ("a\n4'hff", "does not fit in its own 4 bits"),
        ("a\nff", "is not a number"),
        ("a\n0b12", "not a number in base 2"),
        ("a\n#REF!", "cell A2"),
        ("a,en\n1", "cell B2 .* is empty"),
        ("a,en\n1,1,1", "cell C2 has no port name above it"),
        ("a,wde\n1,1", "is not a port; did you mean 'wide'"),
        ("a,A\n1,1", "second column for 'a'"),
        ("clk,a\n0,1", "is a clock"),
        ("a\n1\n2\na,y\n3,3", "v.csv:4: this is a second header, after that in line 1"),
        ("a;en\n1;1\na,en,y\n3,0,3", "v.csv:3: this is a second header"),
        ('a,Notes\n1,fine\n2,"open\n3,lost\n', "v.csv:3: a quote in this row is never closed"),
        ("a\n1\n0x100", "cell A3 .* too wide"),
        ("wide\n0x400000000000000000", "too wide"),
        ("dataset,a\n0,1\n999999999999,1", "data set 1 has no rows"),
        ("dataset,a\n0,1\n-1,1", "cell A3 .* is not a number from 0 up"),
        ("1,2\n3,4", "no row is a header of port names"),
        ("y\n1", "no column is an input"),
        ("a,en\n", "no rows under the header"),
        ("dataset,a\n0,1\n0,1\n1,1", "data set 0 has 2 and data set 1 has 1"),
        ("dataset,a\n0,1\n2,1", "data set 1 has no rows"),
        ("cycle,a\n0,1\n2,1", "cell A3 .* does not follow the cycle before"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_what_is_written_reads_back_and_stays_text(tmp_path):
    widths = {'=a,"b"': 3, "dataset": 60, "wide": 70}
    arrays = {
        '=a,"b"': np.array([[1], [7]], np.uint8),
        "dataset": np.array([[2**59 + 1], [0]], np.uint64),
        "wide": np.array([[[1, 2]], [[3, 0]]], np.uint64),
    }
    write_csv(tmp_path / "v.csv", arrays, widths)
    assert (tmp_path / "v.csv").read_text().splitlines()[:2] == [
        'data set,"\'=a,""b""",dataset,wide',
        "0,1,0x800000000000001,0x20000000000000001",
    ]
    np.testing.assert_equal(read_csv(tmp_path / "v.csv", widths, [], expected=True), arrays)


@pytest.mark.parametrize("port", ["dataset", "DataSet"])
def test_an_input_named_like_the_dataset_column_does_not_take_it(tmp_path, port):
    arrays = {"q": np.array([[1, 2], [3, 4]], np.uint8)}
    write_csv(tmp_path / "v.csv", arrays, {"q": 8}, ports=[port, "q"])
    np.testing.assert_equal(read_csv(tmp_path / "v.csv", {"q": 8}, [], expected=True, ignored=[port]), arrays)
