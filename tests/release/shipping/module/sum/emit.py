"""A point is quick only on its own count. One is wrong, and one does not compile."""

import pathlib

SOURCE = pathlib.Path(__file__).with_name("sum.cc.in").read_text()


def emit(point):
    rows, columns = point["tile"]
    text = SOURCE.replace("SYMBOL", point["symbol"])
    return text.replace("ROWS", str(rows)).replace("COLUMNS", str(columns))
