import json
from pathlib import Path

import pytest

from kernelgen.cli.main import main

CONDITION = "{% if x %}a{% else %}b{% endif %}"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the text of each file, or None after an error, and the messages."""
    monkeypatch.chdir(tmp_path)

    def run(template, *arguments):
        Path("k.cu.j2").write_text(template)
        status = main(["k.cu.j2", "--out=out", *arguments])
        paths, messages = capsys.readouterr()
        assert Path("out").exists() == (status == 0)
        return None if status else [Path(path).read_text() for path in paths.split()], messages

    return run


@pytest.mark.parametrize(
    ("axis", "template", "expected"),
    [
        ("x=TRUE,False", CONDITION, ["a", "b"]),
        ("x:bool=ON,OFF", CONDITION + "{{ x }}", ["atrue", "bfalse"]),
        ("x:bool=0,yes", CONDITION, ["b", "a"]),
        ("x:str=OFF,0", CONDITION, ["a", "a"]),
        ("x:str=64,128", "{{ x * 2 }}", ["6464", "128128"]),
        ('x="64", "128"', "{{ x * 2 }}", ["128", "256"]),
        ("x=ON,OFF", "{{ x }} {{ x == 'ON' }} {{ x | lower }}", ["ON true on", "OFF false off"]),
        ("x=64,auto", "{{ 0 if x == 'auto' else x | int * 2 }}", ["128", "0"]),
        ("x=80,90a", "{{ 'sm' + x + '_' }} {{ x >= '90' }}", ["sm80_ false", "sm90a_ true"]),
        ("x=0.5,1e3", "{{ x }} {{ x | float * 2 }}", ["0.5 1.0", "1e3 2000.0"]),
        ("x=0x40", "{{ x }} {{ x | int(base=16) }}", ["0x40 64"]),
        ('x="64;128","1 2",""," a","q""q"', "{{ x }}", ["64;128", "1 2", "", " a", 'q"q']),
        ("x=unsigned int,f();g(),break;", "{{ x }}", ["unsigned int", "f();g()", "break;"]),
        ("x:literal=(8, 4), (2, 1)", "{{ x[0] * x[1] }}", ["32", "2"]),
        ("x:literal=0.5,None", "{{ 'no' if x is none else x * 2 }}", ["1.0", "no"]),
        ("x=<,>,a<b,a>b", "{{ x }}", ["<", ">", "a<b", "a>b"]),
    ],
)
def test_values_that_are_clear(run, axis, template, expected):
    assert run(template, f"--axis={axis}") == (expected, "")


@pytest.mark.parametrize(
    ("values", "template", "culprit"),
    [
        *((f"a,{x}", CONDITION, x) for x in ["OFF", "no", "None", "false", "0", "0.0f", "0x0"]),
        *((x, "{{ x * 2 }}", x) for x in ["0.5", "0x40", "064", "+1", "1e3", "1_000", "64u"]),
        *(("64,auto", f"{{{{ {e} }}}}", "64") for e in ["x * 2", "2 * x", "x + x", "x - 1", "-x"]),
        *(("64,auto", f"{{{{ {e} }}}}", "64") for e in ["x == 64", "x != 64", "x in [64]"]),
        *(("64,auto", f"{{{{ {e} }}}}", "64") for e in ["x > 8", "x // 2", "(x | value) * 2"]),
        *(("ON,OFF", f"{{{{ {e} }}}}", "ON") for e in ["x == true", "x is true", "x | int"]),
        ("0x40", "{{ x | int }}", "0x40"),
    ],
)
def test_a_string_that_is_used_as_another_type(run, values, template, culprit):
    texts, messages = run(template, f"--axis=x={values}")
    assert texts is None
    assert f"k.cu.j2:1: the string '{culprit}' is used as" in messages
    assert "x:bool=... for booleans or x:str=... for strings" in messages


def test_strings_are_ordered_only_where_numbers_would_agree(run):
    assert "is used as a number" in run("{{ x < y }}", "--axis=x=8,auto", "--axis=y=16.0")[1]
    assert run("{{ x < y }}", "--axis=x=80,90a", "--axis=y=89.0") == (["true", "false"], "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(([f"--axis=x={x}"], f"'{x}' reads as one value") for x in ["64;128", "64;", "a;b"]),
        *(([f"--axis=x={x}"], f"'{x}' reads as one value") for x in ["64 128", "ON OFF"]),
        *(([f"--axis=x={x}"], f"the commas cut '{x}' apart") for x in ["P<a,b>", "[1,2,3]"]),
        (['--axis=x="a,b'], 'expected a closing quote and then a comma in "a,b'),
        (['--axis=x="a";"b"'], "expected a closing quote"),
        (["--axis=x:bool=ON,maybe"], "'maybe' is no boolean; the valid choices are: true, on,"),
        (["--axis=x:bool=ON,yes"], "none twice"),
        (["--axis=x:float=1"], "unknown type 'float'; the valid choices are: bool, str"),
        (["--axis=x=1", "--out=other"], "--out is both 'out' and 'other'"),
        (["--axis=x=1", "--out="], "--out is empty"),
        (["--axis=x=1", "--name=a", "--name=b"], "--name is both 'a' and 'b'"),
        (["--manifest=a", "--manifest=b"], "--manifest is both 'a' and 'b'"),
        (["--axis=x=a", "--spelling=x=a=A", "--spelling=x=a=B"], "gives x=a both 'A' and 'B'"),
        (["--axis=x=a,b", "--spelling=x=a=A,b=B"], "also seems to spell b"),
        (["--axis=x=a,b", "--spelling=x=a=A;x=b=B"], "also seems to spell x=b"),
    ],
)
def test_an_ambiguous_command_stops(run, arguments, message):
    texts, messages = run("{{ x }}", *arguments)
    assert texts is None
    assert message in messages


@pytest.mark.parametrize(
    ("arguments", "expected", "warning"),
    [
        (["--axis=x=1,,2,"], ["1", "2"], "an empty value is skipped"),
        (["--axis=x=fp16 bf16"], ["fp16 bf16"], "'fp16 bf16' reads as one value"),
        (["--axis=x=1", "--name="], ["1"], "--name is empty"),
    ],
)
def test_a_doubtful_command_warns(run, arguments, expected, warning):
    texts, messages = run("{{ x }}", *arguments)
    assert texts == expected
    assert warning in messages


@pytest.mark.parametrize(
    ("axis", "spellings", "expected"),
    [
        ("x=ON,OFF", ["x=ON=true", "x=OFF=false"], ["true", "false"]),
        ("x:bool=ON,OFF", ["x=ON=kYes", "x=false=kNo"], ["kYes", "kNo"]),
        ("x=<,<=", ["x=<=less", "x=<==at_most"], ["less", "at_most"]),
        ("x=a,b", ["x=a=f(b==1, c=2)", "x=b=", "x=b="], ["f(b==1, c=2)", ""]),
    ],
)
def test_spellings(run, axis, spellings, expected):
    options = [f"--spelling={each}" for each in spellings]
    assert run("{{ x }}", f"--axis={axis}", *options) == (expected, "")


def write_manifest(*changes):
    point = {"library": "k", "params": {"x": 1}, "file": "a.cu", "symbol": "s"}
    points = [point, *(point | change for change in changes)]
    Path("m.json").write_text(json.dumps({"version": 1, "points": points}))


def test_points_of_a_manifest_may_share_a_text(run):
    write_manifest({}, {"params": {"x": 1, "unused": 2}})
    assert run("{{ x * 2 }}", "--manifest=m.json") == (["2"], "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"params": {"x": 2}}, "(x=1) and (x=2) have different texts but one symbol, 's', in a.cu"),
        ({"params": {"x": "2"}, "file": "b.cu"}, "give the values of x one type in m.json"),
        ({"params": {"x": 1, "symbol": "t"}}, "expected no axis named symbol"),
        ({"params": {"x": "n/a"}, "file": "b.cu"}, "the string 'n/a' is used as a number"),
        ({"params": {"x": float("nan")}}, "expected a finite float other than -0.0, not nan"),
        ({"file": None}, "expected strings for the file and the symbol"),
    ],
)
def test_inconsistent_points_of_a_manifest(run, change, message):
    write_manifest(change)
    assert message in run("{{ x * 2 }}", "--manifest=m.json")[1]


def test_a_field_that_a_manifest_repeats(run):
    Path("m.json").write_text('{"version": 1, "points": [{"params": {"x": 1, "x": 2}}]}')
    assert "has the field 'x' twice" in run("", "--manifest=m.json")[1]


def test_two_libraries_of_a_manifest_with_one_name(run):
    write_manifest({"id": "@m//a:k"}, {"id": "@m//b:k"})
    texts, messages = run("", "--manifest=m.json")
    assert texts is None and "choices for --id are: @m//a:k, @m//b:k" in messages
    assert len(run("", "--manifest=m.json", "--id=@m//b:k")[0]) == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("(1,a)", "expected values as a BUILD file writes them"),
        ("(1,2", "expected values as a BUILD file writes them"),
        ("[1,2]", "tuples of these, not [1, 2]"),
        ("1e999", "expected a finite float"),
        ("1,0.5", "expected values of one type"),
        ("None,'none'", "none twice"),
    ],
)
def test_bad_literals(run, values, message):
    texts, messages = run("", f"--axis=x:literal={values}")
    assert texts is None and message in messages


def test_tuples_and_none_have_spellings_and_come_from_a_manifest(run):
    spellings = ["--spelling=x=(8, 4)=Tile", "--spelling=x=None=void"]
    assert run("{{ x }}", "--axis=x:literal=(8,4),None", *spellings)[0] == ["Tile", "void"]
    points = [
        {"library": "k", "params": {"x": x}, "file": f"{name}.cu", "symbol": name}
        for name, x in {"a": None, "b": [8, 4]}.items()
    ]
    Path("m.json").write_text(json.dumps({"version": 1, "points": points}))
    assert run("{{ x }}", "--manifest=m.json", *spellings)[0] == ["void", "Tile"]


def test_the_items_of_a_tuple_have_spellings(run):
    template = "{% set a, (b, n) = x %}{{ a }} {{ b }} {{ n * 2 }} {{ a == 'h' }} {{ a | value }}"
    texts, _ = run(template, "--axis=x:literal=('h',('f',4))", "--spelling=x=h=__half")
    assert texts == ["__half f 8 true h"]
