import numpy
import sizes

out = numpy.zeros(1, "int32")
sizes.measure(out, "i32", 5)
assert out[0] == 71
try:
    sizes.measure(out, "i16", 16)
except RuntimeError as error:
    assert "dtype=i16" in str(error)
else:
    raise AssertionError("the usage record does not have this point")
