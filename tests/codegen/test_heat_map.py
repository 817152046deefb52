import itertools

import pytest

from kernelgen.inspect.page import matrix_of


def layout(all_params):
    matrix = matrix_of("k", [{"params": params} for params in all_params])
    cells = [cell for _, row in matrix.rows for cell in row]
    assert sorted(map(repr, all_params)) == sorted(repr(cell["params"]) for cell in cells if cell)
    return matrix, cells.count(None)


def test_axes_that_follow_from_the_others_are_left_out():
    matrix, empty = layout(
        [
            {"area": m * n, "dtype": "fp16", "m": m, "n": n, "warps": 8 if m > 2 else 4}
            for m, n in itertools.product([1, 2, 3], [5, 7, 11, 13])
        ]
    )
    assert (matrix.axis, matrix.left_out, empty) == ("n", ["area", "dtype", "warps"], 0)
    assert [title for title, _ in matrix.rows] == ["m=1", "m=2", "m=3"]


def test_tuples_and_none_are_in_order():
    tiles, windows = [[128, 64], [64, 256], [64, 64]], [16, None]
    matrix, _ = layout([{"tile": t, "window": w} for t, w in itertools.product(tiles, windows)])
    assert matrix.columns == ["(64,64)", "(64,256)", "(128,64)"]
    assert [title for title, _ in matrix.rows] == ["window=none", "window=16"]


@pytest.mark.parametrize(
    "all_params", [[{}], [{"a": 1, "b": 2}], [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 1}]]
)
def test_every_point_keeps_a_cell(all_params):
    layout(all_params)
