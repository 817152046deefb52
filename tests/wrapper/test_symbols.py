"""What two points share, and what each keeps to itself."""

import shutil

import pytest
from workbench import COMPILERS, LINKERS, Workbench

# A header that shares state on purpose. It mentions no macro of the points.
STATE = """\
#pragma once
struct Registry { Registry() : count(0) {} int count; };
inline Registry registry;
inline thread_local Registry per_thread;
inline int plain = 5;
inline int&& temporary = 0;
inline const char* text = "text";
inline int row[4] = {1, 2, 3, 4};
inline int* cursor = &row[1];
inline int (*callback)() = [] { return 1; };
inline auto lambda = [] { static int calls; return ++calls; };
inline int overloaded(char) { static int header_calls; return ++header_calls; }
extern int declared;

template <class, int = 0> struct Box {};
enum class Side { kLeft = -1 };
struct Stream {
  int operator<(int) { static int calls; return ++calls; }
  int operator()(Box<Side, -3>, int (&)[12], void (*)(Box<int>)) { static int n; return ++n; }
  int* operator->() { static int calls; return &++calls; }
  operator Box<int>*() { static int calls; total = ++calls; return nullptr; }
  template <class T> int operator>>(T) { static int calls; return ++calls; }
  [[gnu::abi_tag("v2")]] int tagged() { static int calls; return ++calls; }
  int total;
};
inline int operator<<(Stream&, Box<int>) { static int calls; return ++calls; }
inline int nested(Box<int>) { return [] { static int calls; return ++calls; }(); }
inline int generic(Box<int>) { return [](auto) { static int calls; return ++calls; }(0); }

template <class T> int in_template() { static int calls; return ++calls; }
template <class T> struct Holder { static inline int calls; };
struct Seven { Seven() : value(7) {} int value; };
template <class T> struct PerThread { static inline thread_local Seven seven; };

inline constexpr char kTag = 0;
inline constexpr int kLarge[8] = {1, 2};
struct Category { virtual int code() const { return 1; } };
inline constexpr Category kCategory;
struct Error { virtual ~Error() {} };
struct Overflow : Error {};
inline const void* addresses[3];
inline void (*thrower)();
"""

# A header that a macro configures.
CONFIGURED = """\
#pragma once
#ifndef TILE
#define TILE 8
#endif
template <int> int tile() { return TILE; }
inline int plain_tile() { return TILE; }
inline constexpr int kTile = TILE;
inline constexpr bool kWide = TILE != 16;
inline constexpr long kTiles[4] = {0, 0, 0, TILE};
inline constexpr int (*kGetters[])() = {tile<0>};
inline constexpr const int& kReference = kTile;
struct Tiled { virtual int get() const { return TILE; } };
"""

TEMPLATE = """\
#include "show.h"
#include "state.h"
#include "configured.h"
#include "only_{{ n }}.h"

struct Traits {
  static constexpr int kTile = {{ n }};
  static inline int calls = 0;
  int get();
};
int Traits::get() { return {{ n }}; }
namespace outer::inner { inline constexpr long kTable[4] = { {{ n }} }; }
inline int own_variable = {{ n }};
inline int declared = 0;
inline thread_local Seven own_seven;
inline int own_static() { static int value = {{ n }}; return value++; }
inline int overloaded(long) { static int own_calls = {{ n }}; return own_calls; }
int helper() { return {{ n }}; }
extern "C" int c_helper() { return {{ n }}; }
int strong_variable = {{ n }};
struct Base16 { virtual ~Base16() {} };
struct Base32 { virtual ~Base32() {} };
struct Derived : Error, Base{{ n }} { ~Derived(); };
Derived::~Derived() {}

// The optimiser cannot see through this, so every symbol is really used.
template <class T> T& hidden(T& x) { T* volatile pointer = &x; return *pointer; }

void {{ symbol }}() {
  SHOW(own, hidden(Traits::kTile));
  SHOW(own_member, Traits().get());
  SHOW(own_table, hidden(outer::inner::kTable)[0]);
  SHOW(own_variable, own_variable++);
  SHOW(own_static, own_static());
  SHOW(own_overload, overloaded(0L));
  SHOW(own_function, hidden(helper)());
  SHOW(own_c_function, hidden(c_helper)());
  SHOW(own_strong, strong_variable++);
  Derived derived;
  SHOW(own_type, dynamic_cast<Base{{ n }}*>(&hidden<Error>(derived)) ? {{ n }} : 0);
  SHOW(own_header, hidden(kOnly));
  SHOW(own_template, hidden(tile<0>)());
  SHOW(own_inline, hidden(plain_tile)());
  SHOW(own_constant, hidden(kTile));
  SHOW(own_flag, hidden(kWide) ? 32 : 16);
  SHOW(own_array, hidden(kTiles)[3]);
  SHOW(own_pointer, hidden(kGetters)[0]());
  SHOW(own_reference, hidden(kReference));
  Tiled tiled;
  SHOW(own_virtual, hidden(tiled).get());

  Stream stream;
  int twelve[12];
  SHOW(fresh_member, ++Traits::calls);
  SHOW(fresh_static, in_template<int>());
  SHOW(fresh_holder, ++Holder<int>::calls);
  SHOW(fresh_operator, stream >> 0);
  SHOW(fresh_lambda, generic({}));
  SHOW(fresh_thread, PerThread<int>::seven.value++ - 6);
  SHOW(fresh_own_thread, own_seven.value++ - 6);

  SHOW(shared_registry, ++registry.count);
  SHOW(shared_thread, ++per_thread.count);
  SHOW(shared_plain, ++plain - 5);
  SHOW(shared_temporary, ++temporary);
  SHOW(shared_text, *++text == 'e' ? 1 : 2);
  SHOW(shared_cursor, *cursor++ - callback());
  SHOW(shared_lambda, lambda());
  SHOW(shared_overload, overloaded('a'));
  SHOW(shared_declared, ++declared);
  SHOW(shared_less, stream < 0);
  SHOW(shared_call, stream({}, twelve, nullptr));
  SHOW(shared_arrow, *stream.operator->());
  SHOW(shared_conversion, (static_cast<void>(static_cast<Box<int>*>(stream)), stream.total));
  SHOW(shared_tagged, stream.tagged());
  SHOW(shared_shift, stream << Box<int>());
  SHOW(shared_nested, nested({}));

  SHOW(same_tag, addresses[0] == &kTag);
  SHOW(same_category, addresses[1] == &kCategory);
  try { thrower(); } catch (const Error&) { SHOW(same_error, 1); }
}
"""

MAIN = """\
#include "show.h"
#include "state.h"
#include "configured.h"
const void* constants[] = {&kTile, &kWide, &kTiles, &kGetters};
int prepare = (addresses[0] = &kTag, addresses[1] = &kCategory, 0);
auto prepare_more = thrower = [] { throw Overflow(); };
"""

# The header declares this, and the template defines it.
DECLARED = "declared=shared"

EXPECTED = {"own": [16, 32], "fresh": [1, 1], "shared": [1, 2], "same": [1, 1], "main": [2]}


def write_headers(bench):
    bench.write("state.h", STATE)
    bench.write("configured.h", CONFIGURED)
    for n in [16, 32]:
        bench.write(f"only_{n}.h", f"inline constexpr int kOnly = {n};")


def wrong(values):
    assert len(values) == TEMPLATE.count("SHOW(") + 1
    return {name: seen for name, seen in values.items() if seen != EXPECTED[name.split("_")[0]]}


@pytest.fixture(scope="module", params=COMPILERS)
def built(request, tmp_path_factory):
    """The points without optimisation in `.`, and with it in `fast`."""
    bench = Workbench(tmp_path_factory.mktemp("symbols"))
    for folder, flags in {"fast": ["-O2", "-g"], ".": ["-O0"]}.items():
        each = Workbench(bench.folder / folder)
        write_headers(each)
        each.build_points(
            TEMPLATE, "-DTILE={n}", "-fPIC", *flags, compiler=request.param, state=DECLARED
        )
    bench.build_main(before=MAIN, after="SHOW(main, registry.count);")
    return bench


@pytest.mark.parametrize("linker", LINKERS)
def test_each_point_is_as_if_alone_and_state_stays_shared(built, linker):
    for objects in [["k16.o", "k32.o"], ["fast/k32.o", "fast/k16.o"], ["k32.o", "fast/k16.o"]]:
        assert wrong(built.values_of("main.o", *objects, linker=linker)) == {}
    assert wrong(built.values_of("k16.o", "k32.o", "main.o", linker=linker)) == {}


@pytest.mark.parametrize("linker", LINKERS)
def test_shared_libraries(built, linker):
    built.link("-shared", "k16.o", "k32.o", output="both.so", linker=linker)
    assert wrong(built.values_of("main.o", "./both.so", linker=linker)) == {}
    for n in [16, 32]:
        built.link("-shared", f"k{n}.o", output=f"{n}.so", linker=linker)
    assert wrong(built.values_of("main.o", "./32.so", "./16.so", linker=linker)) == {}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_objects_of_other_compilers_and_options_agree(built, bench, compiler):
    write_headers(bench)
    flags = ["-DTILE={n}", "-fno-pic", "-O1", "-fdata-sections"]
    bench.build_points(TEMPLATE, *flags, values=[16], compiler=compiler, state=DECLARED)
    assert wrong(built.values_of("-no-pie", "main.o", bench.folder / "k16.o", "k32.o")) == {}


def test_an_object_does_not_depend_on_its_folder(tmp_path):
    objects = []
    for name in ["one", "another"]:
        bench = Workbench(tmp_path / name)
        write_headers(bench)
        bench.build_points(TEMPLATE, "-DTILE={n}", values=[16], state=DECLARED)
        objects.append((bench.folder / "k16.o").read_bytes())
    assert objects[0] == objects[1]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_nvcc(bench):
    write_headers(bench)
    kernel = "namespace a { __global__ void kernel(int* x) { *x = {{ n }}; } }\n"
    kernel += 'extern "C" __global__ void c_kernel() {}\n'
    flags = ["-DTILE={n}", "-x", "cu", "-w"]
    bench.build_points(TEMPLATE + kernel, *flags, values=[16], compiler="nvcc", state=DECLARED)
    strong = [line for line in bench.run("nm", "k16.o").splitlines() if " T " in line]
    assert [line for line in strong if ".point." not in line and "kg_k_16" not in line] == []
    assert len([line for line in strong if "kernel" in line]) == 4  # Each has a stub.

    # The program registers its kernels with stand-ins, so it needs no CUDA library.
    runtime = [name for name in bench.run("nm", "-uj", "k16.o").split() if "cuda" in name]
    stand_ins = "".join(f'extern "C" int {name}() {{ return 0; }}\n' for name in runtime)
    bench.build_points(TEMPLATE, "-DTILE={n}", values=[32], state=DECLARED)
    bench.build_main(before=MAIN + stand_ins, after="SHOW(main, registry.count);")
    assert wrong(bench.values_of("main.o", "k16.o", "k32.o")) == {}


def test_a_constant_keeps_its_address_and_a_table_of_functions_is_private(bench):
    bench.write("state.h", STATE)
    bench.write("table.h", "inline int get() { return __LEVEL; }\ninline const auto kGet = get;")
    template = """\
    #include "show.h"
    #include "state.h"
    #include "table.h"
    void {{ symbol }}() {
      const auto* volatile table = &kGet;
      SHOW(level, (*table)());
      SHOW(same, addresses[0] == kLarge);
    }
    """
    # Like the archs, this macro is the compiler's, and so does not count as a configuration.
    objects = bench.build_points(template, "-D__LEVEL={n}", "-DUNRELATED={n}")
    bench.build_main(before='#include "state.h"\nint prepare = (addresses[0] = kLarge, 0);')
    assert bench.values_of("main.o", *objects) == {"level": [16, 32], "same": [1, 1]}


@pytest.mark.parametrize("setting", ["#define TILE {{ n }}", "constexpr int TILE = {{ n }};"])
def test_the_template_can_configure_a_header(bench, setting):
    bench.write("table.h", "inline constexpr long kTiles[4] = {TILE};")
    template = """
#include "show.h"
#include "table.h"
void {{ symbol }}() { const long* volatile tiles = kTiles; SHOW(tile, *tiles); }
"""
    objects = bench.build_points(setting + template)
    bench.build_main()
    assert bench.values_of("main.o", *objects) == {"tile": [16, 32]}


@pytest.mark.parametrize(
    ("names", "tiles", "has_name"),
    [("hide", [16, 32], False), ("keep", [16, 32], True), ("untouched", [16, 16], True)],
)
def test_names(bench, names, tiles, has_name):
    bench.write("configured.h", CONFIGURED)
    template = """\
    #include "show.h"
    #include "configured.h"
    void {{ symbol }}() { SHOW(tile, tile<0>()); }
    """
    objects = bench.build_points(template, "-DTILE={n}", names=names)
    bench.build_main()
    assert bench.values_of("main.o", *objects) == {"tile": tiles}
    assert ("_Z4tileILi0EEiv" in bench.run("nm", "-j", "k16.o").split()) == has_name


@pytest.mark.parametrize("linker", LINKERS)
def test_other_code_still_links_to_what_one_point_defines(bench, linker):
    template = "int count = 1;\nint get() { return count; }\nvoid {{ symbol }}() { ++count; }"
    bench.build_points(template, "-fPIC", values=[16])
    before = '#include "show.h"\nextern int count;\nint get();'
    bench.build_main([16], before, "count *= 10; SHOW(count, count); SHOW(count, get());")
    bench.link("-shared", "k16.o", output="k.so", linker=linker)
    for library in ["k16.o", "./k.so"]:
        assert bench.values_of("main.o", library, linker=linker) == {"count": [20, 20]}


def test_a_function_that_a_header_declares_is_not_hidden(bench):
    bench.write("api.h", "namespace api { int run(); }\n// helper()\nstruct A { int helper(); };")
    template = """\
    #include "api.h"
    namespace api { int run() { return {{ n }}; } }
    int helper() { return {{ n }}; }
    void {{ symbol }}() {}
    """
    messages = bench.link("-shared", *bench.build_points(template, "-fPIC"), succeeds=False)
    assert "two points define api::run (_ZN3api3runEv), which a header declares" in messages
    assert "helper" not in messages


def test_a_function_that_a_header_declares_outranks_a_weak_default(bench):
    bench.write("api.h", "int hook();")
    template = '#include "api.h"\nint hook() { return {{ n }}; }\nvoid {{ symbol }}() {}'
    objects = bench.build_points(template, values=[16])
    default = '#include "show.h"\n[[gnu::weak]] int hook() { return 0; }'
    bench.build_main([16], default, "SHOW(hook, hook());")
    assert bench.values_of("main.o", *objects) == {"hook": [16]}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_link_time_optimisation_is_refused(bench, compiler):
    bench.write("a.cc", "int a() { return 0; }")
    messages = bench.compile("a", "-flto", compiler=compiler, succeeds=False)
    assert "private_symbols = False" in messages
    assert not (bench.folder / "a.o").exists()
    assert bench.compile("a", "-flto", compiler=compiler, names="untouched") == ""


def test_more_sections_than_the_file_header_can_count(bench):
    lines = [f'.section .rodata.{index},"a"' for index in range(65400)]
    for name in "abcdefgh":
        lines += [f'.section .data.{name},"awG",@progbits,{name},comdat', f".weak {name}"]
        lines += [f"{name}: .long 1", f".size {name},SIZE"]
    lines.append('.section .note.GNU-stack,""')
    bench.write("many.s", "\n".join(lines) + "\n")
    state = ",".join(f"{name}=shared" for name in "bcdefgh") + ",a=private"
    for stem, size in {"one": 4, "other": 2}.items():
        bench.write(f"{stem}.cc", "")
        command = ["g++", f"-Wa,--defsym,SIZE={size}", "-c", "many.s", "-o", f"{stem}.o"]
        bench.wrap(stem, *command, state=state)
    messages = bench.link("-shared", "one.o", "other.o", succeeds=False)
    assert "two points share h " in messages
    assert "two points share a " not in messages
