// Prints what c10's headers compute. It builds against ours and against torch's.
#include <c10/util/BFloat16.h>
#include <c10/util/Exception.h>
#include <c10/util/Half.h>

#include <cstdio>
#include <limits>
#include <random>
#include <string>

template <typename... Values>
void show(Values... values) {
  (std::printf("%zu:%a ", sizeof values, values == values ? static_cast<double>(values) : 0.1),
   ...);
  std::puts("");
}

template <typename T>
void show_all() {
  using Limits = std::numeric_limits<T>;
  show(Limits::min(), Limits::max(), Limits::lowest(), Limits::epsilon(), Limits::infinity(),
       Limits::denorm_min(), Limits::quiet_NaN(), Limits::digits + 0);
  std::mt19937 random(0);
  for (int i = 0; i < 2000; ++i) {
    const T a(static_cast<unsigned short>(random()), T::from_bits());
    const float f = static_cast<int>(random()) * 0x1p-28f;
    const T b = f;
    const int n = random() % 5000;
    T sum = a;
    sum += b;
    show(b, b.x, -a, a + b, a - b, a * b, a / b, sum, a * f, f - a, a + 0.1, n * b, b + n);
    show(a < b, a == a, a >= f, b != n);
  }
}

int main() {
  show_all<at::Half>();
  show_all<at::BFloat16>();
  try {
    TORCH_CHECK(1 > 2, "width is ", 5)
  } catch (const c10::Error& error) {
    std::puts(std::string(error.what()).substr(0, 10).c_str());
  }
}
