#include <cstdio>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

#include "cuda/fill.dispatch.h"
#include "kernelgen/dispatch.h"
#include "lib/any.dispatch.h"
#include "lib/chain.dispatch.h"
#include "lib/size.dispatch.h"

template <int N>
int square();
template <int N>
int times(int x);
int count_4();
int count_5();

static int failures = 0;

#define CHECK(...) \
  if (!(__VA_ARGS__)) ++failures, std::printf("line %d: %s\n", __LINE__, #__VA_ARGS__)

template <typename Error, typename Call>
static bool throws(Call call) {
  try {
    call();
  } catch (const Error&) {
    return true;
  }
  return false;
}

static void dispatcher() {
  namespace size = acme::size;
  static_assert(std::is_same_v<size::Function, Size(int)>);
  static_assert(std::is_same_v<decltype(size::Key::dtype), std::string_view>);
  static_assert(std::is_same_v<decltype(size::Key::fused), bool>);
  static_assert(std::is_same_v<decltype(size::Key::width), int64_t>);
  static_assert(std::is_base_of_v<std::runtime_error, kernelgen::MissingKernel>);

  // The fields are in alphabetical order, whatever the order of `key`.
  const size::Kernel kernel = size::get({"i16", true, 9});
  const auto [key, point, function] = std::tie(kernel.key, kernel.point, kernel.function);
  CHECK(key.dtype == "i16" && key.fused && key.width == 16);
  CHECK(point == "dtype=i16 fused=true width=16");
  CHECK(kernel(3).bytes == 1096 && function(1).bytes == 1032);
  CHECK(calls == 2);

  const std::optional<size::Kernel> found = size::find({"i32", false, 8});
  CHECK(found && (*found)(1).bytes == 39 && std::string((*found)(1).dtype) == "i32");
  CHECK(!size::find({"i32", false, 9}));
  CHECK(throws<kernelgen::MissingKernel>([] { size::get({"i32", true, 8}); }));
  const std::vector<size::Kernel> built = size::built();
  CHECK(built.size() == 5);
}

static void archs() {
  CHECK(fill::get({1}, 90).point == "n=1 path=hopper");
  for (int arch : {80, 86, 89, 100, 120}) CHECK(fill::get({1}, arch).point == "n=1 path=portable");
  CHECK(!fill::find({1}, 75));
}

static void chain() {
  namespace chain = acme::chain;
  CHECK(chain::backends() == std::vector<std::string_view>{"even", "any"});
  const kernelgen::Served<int> served = chain::call(chain::Key{1}, 4);
  CHECK(served.result == 4 && served.backend == "even");
  const auto [result, backend] = chain::call({1}, 3);
  CHECK(result == 30 && backend == "any");
  CHECK(chain::call({3}, 2).result == 60);
  CHECK(chain::call_backend("any", {1}, 4).result == 40);
  CHECK(throws<kernelgen::MissingKernel>([] { chain::call({2}, 1); }));
  CHECK(throws<std::invalid_argument>([] { chain::call_backend("odd", {1}, 1); }));
  CHECK(any::get({3}).point == "n=3 tag=a");
}

static void by_name() {
  CHECK(square<4>() == 16 && square<5>() == 25 && times<3>(1) == 30);
  CHECK(count_4() == 1 && count_5() == 1);
}

int main() {
  dispatcher();
  archs();
  chain();
  by_name();
  return failures;
}
