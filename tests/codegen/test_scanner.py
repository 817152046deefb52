"""What the scanner finds in a point's text."""

import pytest

from kernelgen.generate.scanner import scan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("static __global__ void __launch_bounds__(128) k(float* x) {}", "function k"),
        ('extern "C" void (*entry())() { return 0; }', "function entry"),
        ("[[nodiscard]] BOUNDS(1, 2) std::pair<A, B> f() noexcept(true) {}", "function f"),
        ("auto f() -> decltype(g()) { return g(); } int x;", "function f; variable x"),
        (
            "bool operator<(A, A) {} A::operator int() {}",
            "function operator<; function A::operator",
        ),
        ("A::A() : b{1}, c(2) {} A<T>::~A() {}", "function A::A; function A::A"),
        ("int f(Params);", "function f"),
        ("static Table table(kRows); Table other(16);", "variable table; variable other"),
        ("constexpr int a = F<1, B, 2>::v, *b = {}, c[2];", "variable a b c"),
        ("auto [a, b] = pair; auto f = [](int) { return 0; };", "variable a b; variable f"),
        ("void (*const handlers[2])(int) = {}; struct stat s;", "variable handlers; variable s"),
        ("struct __align__(16) API A final : B<(1 > 2)> {} a;", "type A a"),
        ("enum E : int { kA = 1 << 2, kB }; enum class F { kC };", "type E kA kB; type F"),
        ("typedef struct { int a; } A; typedef void (*F)(int);", "type A; alias F"),
        ("template <class T = int> using A = T; using b::c;", "alias A; alias c"),
        ("namespace a::b { inline namespace c { namespace { int x; } } }", "variable a::b::c::x"),
        ('namespace a = b; extern "C" { int x; } int y;', "alias a; variable x; variable y"),
        ("template <class T> struct a::B<T*> {};", "specialisation a::B"),
        ("template <> void f<1>() {} template void f<2>();", "specialisation f; instantiation f"),
        ("CALL(a)\nint x; TEST(a, b) {} static_assert(1);", "other; variable x; other; other"),
        ('// int a;\n/* { */ auto s = R"(")" "\\"}"; int n = 1\'0;', "variable s; variable n"),
        ("#define A { \\\n int a;\n#if 0\nit's {\n#endif\nint b;", "variable b"),
        ("#if A\nint f(int) {\n#else\nint f() {\n#endif\n} int x;", "function f; variable x"),
        ("} ) int x; {", "variable x; other"),
    ],
)
def test_declarations(text, expected):
    found = [
        " ".join([each.kind.name.lower(), *map("::".join, each.paths)])
        for each in scan(text).declarations
    ]
    assert "; ".join(found) == expected
