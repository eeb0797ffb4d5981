import pytest

ROWS = "P1,10,21,1\nP2,11,24,2\nP3,12,22,4\nP4,14,23,5\n"


@pytest.mark.parametrize(
    ("rows", "summary_count"),
    [
        (ROWS + "Total,47,90,12\n", 1),
        (ROWS + "\nMin,10,21,1\nMax,14,24,5\nStd. Dev.,1.7,1.3,1.8\nN,4,4,4\n", 4),
        (ROWS + "Max,14,24,5\n", 1),
        (ROWS + "".join(f"{percentile}0%,12,22,3\n" for percentile in range(1, 10)), 9),
        (ROWS + "Mittelwert:,11.75,22.5,3\n", 1),
        (ROWS + "Min value,10,21,1\nMax value,14,24,5\nTrimmed,11,22,3\nStdev,1,1,1\n", 4),
        ("min,10,21,1\nmax,14,24,5\n" + ROWS, 2),
        (ROWS.replace("P3", "Subtotal,21,45,3\nP3"), 1),
    ],
)
def test_statistics_are_skipped_and_counted(read_text, rows, summary_count):
    table = read_text("name,x,y,z\n" + rows)
    assert table.values[:, 0].tolist() == [1, 2, 4, 5]
    assert table.skipped == {"row(s) of statistics": summary_count}


@pytest.mark.parametrize("last_row", ["Razem,94,180,24", ",11.75,22.5,3"], ids=["sum", "mean"])
def test_aggregate_with_unknown_label_is_skipped(read_text, last_row):
    assert len(read_text(f"name,x,y,z\n{ROWS * 2}{last_row}").xy) == 8


def test_label_before_whitespace_rows_is_skipped(read_text):
    assert len(read_text("1 2 3\n4 5 6\n7 8 9\n1 5 9\nStd dev 3 3 3\n").xy) == 4


@pytest.mark.parametrize(
    "rows",
    [
        ROWS + "Max,13,22,3\n",
        ROWS.replace("P3", "SD").replace("P4", "SD"),
        ROWS.replace("P2", "total").replace("P4", "total"),
    ],
    ids=["station name", "state", "category"],
)
def test_label_that_is_not_a_statistic_is_kept(read_text, rows):
    assert len(read_text("name,x,y,z\n" + rows).xy) == rows.count("\n")
