"""Several points in one translation unit."""

import shutil

import pytest
from workbench import COMPILERS

from kernelgen.model import UserError

LIBRARY = """\
#pragma once
namespace lib {
template <int N> struct Tag {};
template <class T> struct Size;
template <class T> int size_of() { return T::kTile; }
template <int N> int special();
template <class T> int by_argument(T tag) { return hook(tag); }
template <int N> struct Runner { static int run(); };
struct Params { int kTile = 0; using Element = int; };
}
#define LAZY (TILE)
#define REGISTER(name, value) static int name = value;
#define DEVICE inline
"""

TEMPLATE = """\
#include "show.h"
constexpr int kSame = 4;
#include "library.h"
#include "needs_same.h"

#define TILE {{ n }}
#ifndef DEFAULTED
#define DEFAULTED {{ n }}
#endif
{% if n == 16 %}
#define NARROW
{% endif %}
#ifndef ONCE
#define ONCE
extern "C" int defined_once() { return 1; }
#endif

using Element = char[{{ n }}];
typedef lib::Tag<{{ n }}> OwnTag, *TagPointer;
using Same = int;
using Follower = Element;
constexpr int kTile = {{ n }}, kOther = kTile;
static const char* const kText = R"x(} {{ n }} ")x";  // }
enum { kEnumerator = {{ n }} };
enum class Mode : int { kOnly = 1'000 + {{ n }} };
int counter = {{ n }};
struct Counter { Counter(int x) : a{x}, b(x) {} int a, b; } object({{ n }});
static Counter constructed(kTile);
struct alignas(8) Traits {
  static constexpr int kTile = {{ n }};
  Traits();
  ~Traits();
  int get() const;
  int value;
};
Traits::Traits() : value{::kTile} {}
Traits::~Traits() {}
int Traits::get() const { return value; }
int operator+(Traits, int) { return kTile; }
static int declared_first();
namespace { int anonymous() { return kTile; } }
namespace detail {
template <class T> struct Own { static constexpr int kValue = 0; };
template <class T> struct Own<T*> { static constexpr int kValue = kTile; };
DEVICE int nested() try { return anonymous(); } catch (...) { return 0; }
}
namespace shortcut = detail;
static int declared_first() { return detail::nested(); }
int external() { return TILE; }
static auto lambda = [] { return {{ n }}; };
static int (*pointer)() = external;
static int converted({{ "int" if n == 16 else "long" }}) { return {{ n }}; }
REGISTER(registered_{{ n }}, kTile)
#if 0
  this { is not code
#elif defined(ABSENT)
namespace absent { static int value = 0; }
#endif

template <> struct lib::Size<Traits> { static constexpr int kTile = ::kTile, kCopy = kOther; };
template int lib::size_of<Traits>();
template struct lib::Tag<0>;
template <> int lib::Runner<{{ n }}>::run() { return kTile; }
namespace lib {
template <> int special<kTile>() { return sizeof(Element); }
inline int hook(Tag<{{ n }}>) { return kTile; }
}
template <int N> int instantiated() { return N * kSame / 4; }
template int instantiated<{{ n }}>();
int linked_{{ n }}(const Element&) { return kTile; }
static_assert(kTile == {{ n }} && kSameInHeader == 4, "");

void {{ symbol }}() {
  SHOW(macro, LAZY);
  SHOW(defaulted, DEFAULTED);
#ifdef NARROW
  SHOW(leak, 16);
#else
  SHOW(leak, 32);
#endif
  SHOW(alias, sizeof(Follower) + lib::Params().kTile + lib::Params::Element());
  SHOW(constant, kOther);
  SHOW(text, (kText[2] - '0') * 10 + kText[3] - '0');
  SHOW(enumerator, kEnumerator);
  SHOW(scoped, int(Mode::kOnly) - 1000);
  SHOW(variable, counter++);
  SHOW(object, object.a);
  SHOW(constructed, constructed.b);
  SHOW(member, Traits().get());
  SHOW(sum, Traits() + 0);
  SHOW(prototype, declared_first());
  SHOW(partial, detail::Own<int*>::kValue);
  SHOW(pointer, pointer());
  SHOW(lambda, lambda());
  SHOW(overload, converted(0));
  SHOW(registered, registered_{{ n }});
  SHOW(specialised, lib::Size<Traits>::kCopy);
  SHOW(instantiation, lib::size_of<Traits>());
  SHOW(hook, lib::by_argument(OwnTag()));
}
"""

MAIN = """\
#include "show.h"
#include "library.h"
template <int N> int instantiated();
int linked_16(const char (&)[16]), linked_32(const char (&)[32]);
extern "C" int defined_once();
"""

LINKED = """\
SHOW(special, lib::special<16>()); SHOW(special, lib::special<32>());
SHOW(runner, lib::Runner<16>::run()); SHOW(runner, lib::Runner<32>::run());
SHOW(own_template, instantiated<16>()); SHOW(own_template, instantiated<32>());
SHOW(linked, linked_16({}) * defined_once()); SHOW(linked, linked_32({}));
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_point_keeps_its_own_declarations(bench, compiler):
    bench.write("library.h", LIBRARY)
    bench.write("needs_same.h", "#pragma once\nconstexpr int kSameInHeader = kSame;")
    bench.generate("k", TEMPLATE, [16, 32])
    assert bench.compile("k", "-Wall", compiler=compiler, names="keep") == ""
    bench.build_main(before=MAIN, after=LINKED)
    values = bench.values_of("main.o", "k.o")
    assert len(values) == 26
    assert {name: seen for name, seen in values.items() if seen != [16, 32]} == {}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_kernels(bench):
    template = """\
    #define WIDTH {{ n }}
    __constant__ float factor;
    extern __shared__ {{ "float" if n == 16 else "double" }} tile[];
    #pragma nv_exec_check_disable
    template <class T> __host__ __device__ T twice(T x) { return x + x; }
    static __global__ void scale_rows(float* x) { x[threadIdx.x * WIDTH] *= twice(factor); }
    __global__ void __launch_bounds__({{ n }}) fill(float* x) { *x = tile[0]; }
    void {{ symbol }}(float* x) {
      scale_rows<<<1, {{ n }}>>>(x);
      fill<<<1, WIDTH>>>(x);
    }
    """
    bench.generate("k", template, [16, 32], signature="void(float*)")
    assert bench.compile("k", "-x", "cu", "-Xptxas", "-v", compiler="nvcc") == ""
    assert bench.read("k.cost").count("Compiling entry function") == 4


HEADERS = {
    "once.h": "#pragma once\ninline int get() { return TILE; }",
    "guarded.h": "#ifndef G\n#define G\n#if TILE > 16\n#endif\nint get();\n#endif",
    "outer.h": '#pragma once\n#include "plain.h"',
    "plain.h": "inline int get() { return TILE; }",
    "derived.h": "#pragma once\n#define TWICE (2 * TILE)",
    "uses_derived.h": '#pragma once\n#include "derived.h"\nconstexpr int kTwice = TWICE;',
    "leaky.h": "#if TILE == 16\n#define NARROW\n#endif",
    "config_16.h": "#pragma once\n#define TILE 16\n#define NARROW",
    "config_32.h": "#pragma once\n#undef TILE\n#define TILE 32",
    "tests_narrow.h": "#pragma once\n#ifdef NARROW\n#endif",
    "declares.h": "#pragma once\nstruct Traits;\nnamespace lib { const int k = 0; }",
    "calls.h": "#pragma once\nnamespace lib { struct Tag {};\n"
    "template <class T> int call(T x) { return hook(x); } }",
    "parameter.h": "#pragma once\ntemplate <int TILE> int same() { return TILE; }",
    "body.h": '#include "parameter.h"\ntemplate <> int body<TILE>() { return TILE; }',
    "remark.h": '#pragma once\n// TILE\ninline const char* name() { return "TILE"; }',
    "wrapped.h": "#pragma once\n#define LIB_NAMESPACE_BEGIN namespace lib {\n"
    "#define LIB_NAMESPACE_END }\nLIB_NAMESPACE_BEGIN void fill(); LIB_NAMESPACE_END",
    "own_16.h": "#pragma once\ninline int own_16() { return TILE; }",
    "own_32.h": "#pragma once\ninline int own_32() { return TILE; }",
}

DEFINE = "#define TILE {{ n }}\n"
CONFIG = '#include "config_{{ n }}.h"\n'


def batch(bench, text, value="0", succeeds=True):
    for name, header in HEADERS.items():
        bench.write(name, header + "\n")
    function = f"\nvoid {{{{ symbol }}}}() {{ SHOW(value, {value}); }}"
    bench.generate("k", '#include "show.h"\n' + text + function, [16, 32])
    return bench.compile("k", succeeds=succeeds)


@pytest.mark.parametrize(
    ("text", "name", "header"),
    [
        (DEFINE + '#include "once.h"', "TILE", "once.h"),
        (DEFINE + '#include "guarded.h"', "TILE", "guarded.h"),
        (DEFINE + '#include "outer.h"', "TILE", "plain.h"),
        (DEFINE + '#include "uses_derived.h"', "TILE", "uses_derived.h"),
        (DEFINE + '#include "leaky.h"', "TILE", "leaky.h"),
        ('#define N {{ n }}\n#define TILE (N)\n#include "once.h"', "N", "once.h"),
        ('#if {{ n }} == 32\n#define TILE 1\n#endif\n#include "guarded.h"', "TILE", "guarded.h"),
        ('{{ "#define TILE 1" if n == 32 else "" }}\n#include "guarded.h"', "TILE", "guarded.h"),
        (CONFIG + '#include "once.h"', "TILE", "once.h"),
        (CONFIG + '#include "tests_narrow.h"', "NARROW", "config_16.h"),
        (CONFIG + "#ifdef NARROW\n#endif", "NARROW", "config_16.h"),
        ('#include "declares.h"\nstruct Traits {};', "Traits", "declares.h"),
        (
            '#include "declares.h"\nint k;\nnamespace lib { int x{{ n }} = k; }',
            "lib::k",
            "declares.h",
        ),
        ('#include "calls.h"\nnamespace lib { int hook(Tag) { return 0; } }', "hook", "calls.h"),
    ],
)
def test_what_a_header_would_see_wrongly_is_refused(bench, text, name, header):
    messages = batch(bench, text, succeeds=False)
    assert f" {name}" in messages
    assert header in messages
    assert "out of `batch`" in messages
    assert "share a translation unit" not in messages


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('#include "parameter.h"\n' + DEFINE, "same<TILE>()"),
        (DEFINE + '#include "derived.h"\n#include "remark.h"', "TWICE / 2"),
        (DEFINE + '#include "own_{{ n }}.h"', "own_{{ n }}()"),
        (CONFIG, "TILE"),
        ('#include "wrapped.h"\nstatic int fill() { return {{ n }}; }', "fill()"),
        (
            '#include "parameter.h"\ntemplate <int> int body();\n' + DEFINE + '#include "body.h"',
            "body<TILE>()",
        ),
    ],
)
def test_what_no_header_keeps_is_allowed(bench, text, value):
    assert batch(bench, text, value) == ""
    bench.build_main()
    assert bench.values_of("main.o", "k.o") == {"value": [16, 32]}


def test_a_clash_that_cannot_be_mended_comes_with_advice(bench):
    messages = batch(bench, 'extern "C" int c_name() { return {{ n }}; }', succeeds=False)
    assert "c_name" in messages
    assert "take an axis out of `batch`" in messages


def test_a_specialisation_that_would_serve_another_point_is_refused(bench):
    template = """\
    {% if n == 16 %}template <> struct Policy<float> { enum { kFast }; };{% endif %}
    void {{ symbol }}() { run<Policy<float>>(); }
    """
    with pytest.raises(UserError, match=r"\(n=16\) specialises Policy<float> and \(n=32\) does"):
        bench.generate("k", template, [16, 32])
