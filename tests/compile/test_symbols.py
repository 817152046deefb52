"""What two objects share, and what each keeps to itself."""

import pytest

HEADER = """\
inline int calls = 0;
template <int> int tile() { return ++calls, TILE; }
"""

MAIN = """\
#include <cstdio>
extern int calls;
int a(), b();
int main() {
  const int first = a(), second = b();
  printf("%d %d %d", first, second, calls);
}
"""


@pytest.mark.parametrize(
    ("names", "printed"), [("hide", "16 32 2"), ("keep", "16 32 2"), ("untouched", "16 16 2")]
)
def test_code_is_private_and_state_is_shared(bench, names, printed):
    bench.write("tile.h", HEADER)
    bench.write("main.cc", MAIN)
    for stem, tile in {"a": 16, "b": 32}.items():
        bench.write(f"{stem}.cc", f'#include "tile.h"\nint {stem}() {{ return tile<0>(); }}')
        bench.compile(stem, f"-DTILE={tile}", names=names)
    assert bench.output_of("main.cc", "a.o", "b.o") == printed
    assert ("_Z4tileILi0EEiv" in bench.run("nm", "-j", "a.o").split()) == (names != "hide")
