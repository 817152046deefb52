"""Several back ends behind one dispatcher."""

from consumer import call
from samples import binary, library, points

# Each line of input is a back end or "any", a width and an argument.
PROBE = """\
#include <cstdio>
#include <string>
#include "./chain.dispatch.h"
int main() {
  for (std::string_view name : chain::backends()) printf("[%s]", std::string(name).c_str());
  puts("");
  char name[64];
  for (int width, x; scanf("%s %d %d", name, &width, &x) == 3;) {
    try {
      const chain::Key key{"fp16", width};
      const auto served =
          std::string(name) == "any" ? chain::call(key, x) : chain::call_backend(name, key, x);
      printf("%s %d\\n", std::string(served.backend).c_str(), served.result);
    } catch (const std::exception& error) {
      puts(error.what());
    }
  }
}
"""


def declare(package, slow_signature="int(int)", **attributes):
    package.write("fast.j2", "int {{ symbol }}(int x) { return x % 2 ? -1 : x * {{ width }}; }")
    package.write("slow.j2", "int {{ symbol }}(int x) { return x * {{ width }}; }")
    package.write("probe.cc", PROBE)
    backends = {"fast": ":fast", "slow": ":slow"}
    package.declare(
        library("fast", template="fast.j2", points=points(["fp16"], [64]), signature="int(int)"),
        library("slow", template="slow.j2", points=points(["fp16"]), signature=slow_signature),
        call(
            "kernel_chain", name="chain", backends=backends, declined="result == -1", **attributes
        ),
        binary(dep=":chain"),
    )


def ask(package, *queries):
    return package.execute("probe", stdin="\n".join(queries))


def test_a_back_end_that_declines_or_lacks_the_point_is_passed_over(package):
    declare(package)
    package.build(":probe")
    assert ask(package, "any 64 2", "any 64 1", "any 128 2", "slow 64 2") == [
        "[fast][slow]",
        "fast 128",
        "slow 64",
        "slow 256",
        "slow 128",
    ]
    assert ask(package, "fast 64 1", "quick 64 1")[1:] == [
        "No back end of //.:chain served dtype=fp16 width=64.",
        "Back end fast declined the call.",
        "//.:chain has no back end 'quick'; the valid choices are: fast,slow",
    ]


def test_the_flag_chooses_what_is_compiled_and_its_order(package):
    declare(package, orders={"safe": ["slow", "fast"]}, default="fast")
    assert package.build(":probe").kernels == ["fast_fp16_width64"]
    assert ask(package, "slow 64 1") == [
        "[fast]",
        "Back end slow is not in this build; pass --//.:chain.backends=fast,slow",
    ]
    build = package.build(":probe", "--//.:chain.backends=safe")
    assert build.kernels == ["slow_fp16_width128", "slow_fp16_width64"]
    assert ask(package, "any 64 2") == ["[slow][fast]", "slow 128"]
    assert 'unknown order or back end "quick"; the valid choices are: safe, fast, slow' in (
        package.error(":probe", "--//.:chain.backends=quick")
    )


def test_a_selection_reaches_the_back_ends(package):
    declare(package)
    assert package.build(":probe", "--//.:chain.select=width=128").kernels == ["slow_fp16_width128"]
    assert "  change the selection to --//.:chain.select=width=128,64" in ask(package, "any 64 2")


def test_a_chain_is_a_back_end_of_another(package):
    declare(package)
    package.write("last.j2", "int {{ symbol }}(int x) { return -x; }")
    inner = {"fast": ":fast", "again": ":fast", "slow": ":slow"}
    package.declare(
        library("fast", template="fast.j2", points=points(["fp16"], [64]), signature="int(int)"),
        library("slow", template="slow.j2", points=points(["fp16"], [64]), signature="int(int)"),
        library("last", template="last.j2", points=points(["fp16"]), signature="int(int)"),
        call("kernel_chain", name="inner", backends=inner, declined="result == -1  // Odd."),
        call(
            "kernel_chain",
            name="chain",
            backends={"inner": ":inner", "last": ":last"},
            declined="result > 200",
        ),
        binary(dep=":chain"),
    )
    package.build(":probe")
    assert ask(package, "any 64 1", "any 64 4", "any 128 1", "inner 64 3") == [
        "[inner][last]",
        "inner 64",
        "last -4",
        "last -1",
        "inner 192",
    ]


def test_back_ends_must_agree(package):
    declare(package, slow_signature="int(long)")
    assert '//.:chain: the signature of back end "slow" is int(long), but that of "fast"' in (
        package.error(":chain")
    )
