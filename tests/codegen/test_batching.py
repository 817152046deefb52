"""What the report says that `batch` would save."""

from kernelgen.inspect.batching import Unit, savings

GRID = [(dtype, width) for dtype in ["fp16", "bf16"] for width in [1, 2, 4]]


def saved(units, header_seconds):
    rows = savings(units, header_seconds)
    return [(row["batch"], row["objects"], row["saved_cpu_seconds"]) for row in rows]


def test_each_axis_and_all_of_them():
    units = [Unit([{"dtype": d, "width": w, "same": 0}], 0, 5) for d, w in GRID]
    assert saved(units, 4) == [(["dtype", "width"], 1, 20), (["width"], 2, 16), (["dtype"], 3, 12)]
    assert saved(units, 9)[0] == (["dtype", "width"], 1, 25)
    assert saved(units, 1) == []


def test_points_with_other_options_stay_apart():
    units = [Unit([{"dtype": d, "width": w}], int(d == "fp16"), 5) for d, w in GRID]
    assert saved(units, 4) == [(["width"], 2, 16)]


def test_the_axes_of_todays_batch_stay_in_it():
    units = [Unit([{"dtype": d, "width": w} for w in [1, 2]], 0, 5) for d in ["fp16", "bf16"]]
    assert saved(units, 4) == [(["dtype", "width"], 1, 4)]
