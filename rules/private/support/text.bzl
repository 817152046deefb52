"""How values, points and labels are written in messages, flags and names, and how problems are told."""

visibility(["//rules/private/...", "//tests/starlark"])

_BOM = "\357\273\277"
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

# A tuple that has been through JSON comes back as a list.
_SEQUENCES = ("tuple", "list")

def flattened(value):
    """Takes a value apart.

    Args:
        value: Any value. Its tuples may nest.

    Returns:
        Its shape, such as `({},({},{}))`, and a list of what stands for each `{}`.
    """
    shape, items = "{}", [value]
    for _ in range(100):  # Starlark has no recursion, and no `while`.
        if not [item for item in items if type(item) in _SEQUENCES]:
            break
        shape = shape.format(*["(%s)" % ",".join(["{}"] * len(item)) if type(item) in _SEQUENCES else "{}" for item in items])
        items = [inner for item in items for inner in (item if type(item) in _SEQUENCES else [item])]
    return shape, items

def _float_text(number):
    """The fewest digits that read back as `number`, laid out as Python does it. `str` gives 17."""
    mantissa, _, power = str(abs(number)).partition("e")
    whole, point, fraction = mantissa.partition(".")
    if number == 0 or not (point or power):
        return str(number)
    full = (whole + fraction).lstrip("0")
    scale = int(power or "0", 10) - len(fraction)
    for count in range(1, len(full) + 1):
        unit = int("1" + "0" * (len(full) - count))
        below = int(full) // unit * unit
        fitting = [each for each in [below, below + unit] if json.decode("{}e{}".format(each, scale), default = None) == abs(number)]
        if fitting:
            full = str(min(fitting, key = lambda each: abs(each - int(full))))
            break
    digits, exponent = full.rstrip("0"), len(full) - 1 + scale
    if exponent < -4 or exponent >= 16:
        text = "{}e{}{}".format((digits[0] + "." + digits[1:]).rstrip("."), "-" if exponent < 0 else "+", "0" * int(abs(exponent) < 10) + str(abs(exponent)))
    elif exponent < 0:
        text = "0." + "0" * (-exponent - 1) + digits
    else:
        digits += "0" * max(0, exponent + 2 - len(digits))
        text = digits[:exponent + 1] + "." + digits[exponent + 1:]
    return "-" + text if number < 0 else text

def _scalar_text(value):
    if type(value) == "float":
        return _float_text(value)
    return str(value).lower() if type(value) in ("bool", "NoneType") else str(value)

def value_text(value):
    """Writes a value as selections and messages do.

    Args:
        value: Any value of an axis.

    Returns:
        Such as `true`, `none`, `0.5` or `(128,64)`. tests/cases/value_texts.bzl has more.
    """
    if type(value) in ("string", "int"):
        return str(value)
    if type(value) not in _SEQUENCES:
        return _scalar_text(value)
    shape, items = flattened(value)
    return shape.format(*[_scalar_text(item) for item in items])

def point_text(params):
    return " ".join(["{}={}".format(axis, value_text(params[axis])) for axis in sorted(params)])

def choices(values):
    return ", ".join([value_text(value) for value in values]) or "(none)"

def label_text(label):
    """A label as it is typed on the command line of the main repository."""
    return str(label) if label.repo_name else str(label).lstrip("@")

def clean_line(line):
    return line.strip().removeprefix(_BOM).strip()

def is_identifier(text):
    return text and not text[0].isdigit() and not text.strip(_LETTERS + "0123456789_")

def is_file_safe(text):
    return not text.strip(_LETTERS + "0123456789_-.")

def _name_of(target):
    return target if type(target) == "string" else label_text(target)

def check(target, problem):
    """Fails, naming `target`, if a validation function has returned a message."""
    if problem:
        fail("{}: {}".format(_name_of(target), problem))

def unknown(what, given, valid):
    """A message for the first of `given` that is not among `valid`, or None."""
    strays = [item for item in given if item not in valid]
    return "{} {}; the valid choices are: {}".format(what, repr(strays[0]), choices(valid)) if strays else None

def warn(target, message):
    """Tells the user of something that does not stop the build, if there is a message."""
    if message:
        print("warning: {}: {}".format(_name_of(target), message))  # buildifier: disable=print

def is_select(value):
    return type(value) == "select"

def distinct(items):
    return {item: None for item in items}.keys()
