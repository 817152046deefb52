"""A property: whatever state its arrays are in, a call gives the right value or names one of them.

A *state* turns a plain array into one with the same values. A *way* takes a function and its
arguments, and runs it under some mode or transform.
"""

import random
import re

import numpy as np


def cases(names, states, ways, mixed):
    """Each state of each argument, each way, and then `mixed` draws of both."""
    yield from (({name: state}, "plainly") for name in names for state in states)
    yield from (({}, way) for way in ways)
    draw = random.Random(0)
    for _ in range(mixed):
        chosen = draw.sample(list(names), draw.randint(1, 2))
        yield {name: draw.choice(list(states)) for name in chosen}, draw.choice(list(ways))


def check(function, reference, make_inputs, states, ways, compare, mixed=40):
    """Returns the states and the ways that gave a value alone, for every argument."""
    refused, failures = set(), []
    for chosen, way in cases(make_inputs(), states, ways, mixed):

        def run(subject, chosen=chosen, way=way):
            inputs = make_inputs()
            changed = {name: states[state](inputs[name]) for name, state in chosen.items()}
            return ways[way](subject, inputs | changed)

        try:
            # A state that the array cannot have, or that the way refuses or drops, shows nothing.
            for name, state in chosen.items():
                states[state](make_inputs()[name])
            if way != "plainly" and chosen:
                if any(state in refused for state in chosen.values()):
                    continue
                compare(run(reference), run(reference, {}))
        except Exception:
            continue
        try:
            actual = run(function)
        except Exception as error:
            if len(chosen) + (way != "plainly") == 1:
                refused.add(next(iter(chosen.values()), way))
            if not re.search(
                rf"\b({'|'.join(chosen if way == 'plainly' else make_inputs())})\b", str(error)
            ):
                failures.append(f"{chosen} {way}: {error!r}"[:400])
            continue
        try:
            compare(actual, run(reference, {}))
        except AssertionError as error:
            failures.append(f"{chosen} {way}: {error}"[:400])
    assert not failures, "\n".join(failures)
    return {*states, *ways} - refused


def _inside(shape, index):
    def state(x):
        view = np.zeros(shape(x.shape), x.dtype)[index]
        view[...] = x
        return view

    return state


def _read_only(x):
    x.flags.writeable = False
    return x


def _field(x):
    records = np.zeros(x.shape, [("a", "u1"), ("b", x.dtype)])
    records["b"] = x
    return records["b"]


def _misaligned(x):
    return np.frombuffer(bytearray(b"." + x.tobytes()), x.dtype, offset=1).reshape(x.shape)


class Metres(np.ndarray):
    pass


NUMPY_STATES = {
    "reversed": lambda x: x[::-1].copy()[::-1],
    "strided": _inside(lambda shape: (*shape, 2), (..., 1)),
    "cropped": _inside(lambda shape: (*shape[:-1], shape[-1] + 8), (..., slice(8, None))),
    "fortran": np.asfortranarray,
    "read_only": _read_only,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "field": _field,
    "misaligned": _misaligned,
    "masked": lambda x: np.ma.masked_array(x, x == x.max()),
    "subclass": lambda x: x.view(Metres),
    "list": np.ndarray.tolist,
}

PLAINLY = {"plainly": lambda function, inputs: function(**inputs)}
