"""Texts of tuning tables."""

_ROW = "sm_90 NVIDIA H100 | dtype=a%20b m=16 | best | 12.5 | 0a1b | k | tile=(1,2) name=Å"
_CLEAN = "version 1\n" + _ROW + "\n"

# The GPU, problem, place, time, code, library and point of that row.
TABLE_ROW = (
    "sm_90 NVIDIA H100",
    {"dtype": "a%20b", "m": "16"},
    "best",
    12.5,
    "0a1b",
    "k",
    {"name": "Å", "tile": "(1,2)"},
)

# Each has just that row.
SOUND_TABLES = [
    _CLEAN,
    "\ufeff" + _CLEAN,
    _CLEAN.strip("\n"),
    _CLEAN.replace("\n", "\r\n"),
    _CLEAN.replace("\n", "\r"),
    _CLEAN.replace("\n", " \t\n\n  # A | remark\n"),
    _CLEAN.replace(" | ", "|"),
    _CLEAN.replace(" ", " \t "),
    _CLEAN.replace("version", "Version").replace("best", "BEST"),
    _CLEAN.replace("sm_", "SM_").replace("0a1b", "0A1B"),
    _CLEAN.replace("12.5", "012.50"),
    _ROW + "\nversion 1\nversion 1\n",
]

# Each has the words of its message.
FAULTY_TABLES = [
    (_ROW, 't lacks the line "version 1"'),
    (
        _CLEAN.replace("version 1", "version 2"),
        't, line 1: it says "version 2"; this release reads version 1',
    ),
    (_CLEAN + "<<<<<<< HEAD\n", "t, line 3: it is the marker of an unfinished merge"),
    (_CLEAN + "||||||| base\n", "t, line 3: it is the marker of an unfinished merge"),
    (_CLEAN + "sm_90 | best\n", "t, line 3: expected the 7 columns gpu | problem |"),
    (_CLEAN.replace("\n", "\0\n"), "t is not UTF-8 text"),
    (_CLEAN.replace("sm_90 ", ""), 'line 2: the GPU is "NVIDIA H100"; expected host'),
    (_CLEAN.replace("sm_90", "sm_90a"), 'the GPU is "sm_90a NVIDIA H100"'),
    (
        _CLEAN.replace("best", "first"),
        'unknown place "first"; the valid choices are: best, also, wrong, crashed, hung',
    ),
    (_CLEAN.replace("12.5", "12,5"), 'the time is "12,5"; expected a positive number'),
    (_CLEAN.replace("12.5", "0.0"), 'the time is "0.0"'),
    (_CLEAN.replace("12.5", "nan"), 'the time is "nan"'),
    (_CLEAN.replace("(1,2)", "(1, 2)"), '"2)" is not axis=value; write a value without spaces'),
    (_CLEAN.replace("m=16", "m=16 m=32"), "it gives m twice"),
]
