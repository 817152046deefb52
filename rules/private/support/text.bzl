"""How values, points and labels are written in messages, flags and names, and how problems are told."""

visibility("//rules/private/...")

_BOM = "\357\273\277"
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

def value_text(value):
    return str(value).lower() if type(value) == "bool" else str(value)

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
