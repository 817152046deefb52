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
extern "C" int defined_once() { return 1; }

#define TILE {{ n }}
#ifndef DEFAULTED
#define DEFAULTED {{ n }}
#endif
{% if n == 16 %}
#define NARROW
{% endif %}

namespace {{ symbol }}_own {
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
Traits::Traits() : value{kTile} {}
Traits::~Traits() {}
int Traits::get() const { return value; }
int operator+(Traits, int) { return kTile; }
inline int hook(Traits) { return kTile; }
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
  this is not code
#elif defined(ABSENT)
namespace absent { static int value = 0; }
#endif
#if {{ n }} == 16
int two_heads(int) {
#else
int two_heads(long) {
#endif
  return kTile;
}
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
  SHOW(heads, two_heads(0));
  SHOW(instantiation, lib::size_of<Traits>());
  SHOW(hook, lib::by_argument(Traits()));
}
}
template int lib::size_of<{{ symbol }}_own::Traits>();
template <> struct lib::Size<{{ symbol }}_own::Traits> {};
"""

# No line of these two has a namespace, or the point's symbol.
INSTANTIATIONS = """\
#include "library.h"
template <class T> int instantiated() { return sizeof(T); }
namespace lib {
using Element = char[{{ n }}];
template struct Tag<0>;
}
using Row = lib::Tag<{{ n }}>;
using Bytes = char[{{ n }}];
template int instantiated<Bytes>();
template int instantiated<int>();
"""

SPECIALISATIONS = """\
#include "library.h"
template <> int lib::Runner<{{ n }}>::run() { return {{ n }}; }
namespace lib {
template <> int special<{{ n }}>() { return {{ n }}; }
}
"""

MAIN = """\
#include "show.h"
#include "library.h"
template <class T> int instantiated();
extern "C" int defined_once();
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_each_point_keeps_its_own_declarations(bench, compiler):
    bench.write("library.h", LIBRARY)
    bench.write("needs_same.h", "#pragma once\nconstexpr int kSameInHeader = kSame;")
    bench.generate("k", TEMPLATE, [16, 32])
    assert bench.compile("k", "-Wall", compiler=compiler, names="keep") == ""
    bench.build_main(before=MAIN, after="return defined_once() - 1;")
    values = bench.values_of("main.o", "k.o")
    assert len(values) == TEMPLATE.count("SHOW(") - 1
    assert {name: seen for name, seen in values.items() if seen != [16, 32]} == {}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    ("template", "call"),
    [
        (INSTANTIATIONS, "instantiated<char[{0}]>()"),
        (SPECIALISATIONS, "lib::special<{0}>() & lib::Runner<{0}>::run()"),
    ],
    ids=["instantiations", "specialisations"],
)
def test_what_other_code_links_to_needs_no_change(bench, compiler, template, call):
    bench.write("library.h", LIBRARY)
    bench.generate("k", template, [16, 32], signature=None)
    assert bench.compile("k", compiler=compiler, names="keep") == ""
    bench.build_main([], MAIN, "".join(f"SHOW(value, {call.format(n)});" for n in [16, 32]))
    assert bench.values_of("main.o", "k.o") == {"value": [16, 32]}


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_kernels(bench):
    template = """\
    #define WIDTH {{ n }}
    namespace {{ symbol }}_own {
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
    }
    """
    bench.generate("k", template, [16, 32], signature="void(float*)")
    assert bench.compile("k", "-x", "cu", "-Xptxas", "-v", compiler="nvcc") == ""
    assert bench.read("k.cost").count("Compiling entry function") == 4


HEADERS = {
    "parameter.h": "#pragma once\ntemplate <int TILE> int same() { return TILE; }",
    "derived.h": "#pragma once\n#define TWICE (2 * TILE)",
    "names.h": """\
        #pragma once
        namespace a { inline int f() { return 1; } }
        namespace b { inline int f() { return 2; } }
        constexpr int kLimit = 7;
        namespace lib {}
        struct Table { Table(int rows) : rows(rows) {} int rows; };
        template <class T> int pick(T) { return 7; }
        """,
}

DEFINE = "#define TILE {{ n }}\n"


def generate(bench, text, value="0", wrapped=False):
    """With `wrapped`, the template follows the advice to use the point's own namespace."""
    for name, header in HEADERS.items():
        bench.write(name, header + "\n")
    text += f"\nvoid {{{{ symbol }}}}() {{ SHOW(value, {value}); }}\n"
    if wrapped:
        text = "namespace {{ symbol }}_own {\n" + text + "}"
    includes = "".join(f'#include "{name}"\n' for name in ["show.h", *HEADERS])
    bench.generate("k", includes + text, [1, 2])


def values(bench):
    assert bench.compile("k", "-std=c++20") == ""
    bench.build_main([1, 2])
    return bench.values_of("main.o", "k.o")["value"]


def first(text, other=""):
    return f"{{% if n == 1 %}}\n{text}\n{{% else %}}\n{other}\n{{% endif %}}\n"


TWO_HEADS = "#if {{ n }} == 1\nint f(int) {\n#else\nint f(long) {\n#endif\nreturn {{ n }}; }"
CONSTRAINED = "template <class T> requires requires(T t) { t + 1; } && (sizeof(T) > 1)\n"


@pytest.mark.parametrize(
    ("text", "value", "alone"),
    [
        (
            first("float third(float x) { return x; }", "double third(double x) { return x; }"),
            "sizeof(third(1.0f))",
            [4, 8],
        ),
        (first("using namespace a;", "using namespace b;"), "f()", [1, 2]),
        (
            first("namespace in { constexpr int kLimit = 100; }")
            + "namespace in { int get() { return kLimit; } }",
            "in::get()",
            [100, 7],
        ),
        (first(CONSTRAINED + "int pick(T) { return 100; }"), "pick(1)", [100, 7]),
        ("constexpr int kRows = {{ n }};\nTable t(kRows);", "t.rows", [1, 2]),
        ("Table t(kLimit);", "t.rows++", [7, 7]),
        (TWO_HEADS, "f(0)", [1, 2]),
        ("static int calls;", "++calls", [1, 1]),
        ("int count() { static int calls; return ++calls; }", "count()", [1, 1]),
        ("using T = char[{{ n }}];", "sizeof(T)", [1, 2]),
        ("enum {{ symbol }}_kind { kKind = {{ n }} };", "kKind", [1, 2]),
        ("struct Traits { enum { kTile = {{ n }} }; };", "Traits::kTile", [1, 2]),
    ],
)
def test_what_could_reach_the_next_point_needs_a_namespace(bench, text, value, alone):
    with pytest.raises(UserError, match=r"pkg/k.j2:\d+: .*`namespace {{ symbol }}_own {`"):
        generate(bench, text, value)
    generate(bench, text, value, wrapped=True)
    assert values(bench) == alone


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (first("#pragma pack(1)"), r"`#pragma pack\(1\)` would also reach .* Move it to the top"),
        (first('#pragma GCC optimize("fast-math")'), "`#pragma GCC optimize.* would also reach"),
        (first('_Pragma("pack(1)")'), "`_Pragma.* would also reach"),
        (first("#include <math.h>", "#include <cstdlib>"), "`#include <math.h>` .* Move the incl"),
        (DEFINE + '#include "once.h"', '`#include "once.h"` .* as a template argument'),
        ('#include "config_{{ n }}.h"', '`#include "config_1.h"` is not in the text'),
    ],
)
def test_what_no_namespace_holds_back_is_refused(bench, text, message, wrapped):
    with pytest.raises(UserError, match=message):
        generate(bench, text, wrapped=wrapped)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (DEFINE, "same<TILE>()"),
        (DEFINE, "TWICE / 2"),
        (
            "int other(int);\nusing namespace a;\nstatic int one() { return f(); }",
            "one() * {{ n }}",
        ),
        ("static int {{ symbol }}_n = {{ n }};", "{{ symbol }}_n"),
        ("struct {{ symbol }}_t { int n = {{ n }}; };", "{{ symbol }}_t().n"),
    ],
)
def test_what_cannot_reach_the_next_point_is_allowed(bench, text, value):
    generate(bench, text, value)
    assert values(bench) == [1, 2]


def test_a_clash_that_cannot_be_mended_comes_with_advice(bench):
    generate(bench, 'extern "C" int c_name() { return {{ n }}; }', wrapped=True)
    messages = bench.compile("k", batch="1", succeeds=False)
    assert "c_name" in messages
    assert "take an axis out of `batch`" in messages


def test_a_specialisation_that_would_serve_another_point_is_refused(bench):
    template = """\
    {% if n == 16 %}template <> struct Policy<float> { enum { kFast }; };{% endif %}
    void {{ symbol }}() { run<Policy<float>>(); }
    """
    with pytest.raises(UserError, match=r"\(n=16\) .*Policy<float>.* is a specialisation that"):
        bench.generate("k", template, [16, 32])
