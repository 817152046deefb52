// The released paged.h, in a program that depends on //csrc/paged alone.
#include "csrc/paged/paged.h"

#include <cstring>

#include "tests/release/kernels/support.h"

namespace {

NoWorkspace workspace;
const cudaStream_t stream = nullptr;

int32_t page_indices[] = {2, 0};
const flash::Tensor table{page_indices, "int32", flash::kHost, 2, {1, 2}, {2, 1}};

// Keys of zeros weigh all visible values equally.
void test_append() {
  Rows q{1}, k{9, 9, 9, 9, 0, 0}, v{9, 9, 9, 9, 1, 2}, new_k{0}, new_v{6}, out{9};
  int32_t length[] = {2};
  flash::KvCache cache;
  cache.seqlens = vector_of(length);
  cache.new_k = new_k.padded();
  cache.new_v = new_v.padded();
  flash::Pages pages;
  CHECK(!pages.k_descale && !pages.v_descale);
  pages.block_table = table;
  const flash::Attention attention{q.padded(), k.padded(3), v.padded(3), out.padded()};
  flash::attention_forward(attention, cache, pages, workspace, stream);
  CHECK(out.holds({3}) && k.holds({0, 9, 9, 9, 0, 0}) && v.holds({6, 9, 9, 9, 1, 2}));

  cache.num_splits = -1;
  CHECK(is_refused([&] { flash::attention_forward(attention, cache, pages, workspace, stream); }));
}

void test_packed_queries() {
  Rows q{1, 1}, k{0, 9, 9, 9, 0, 0}, v{6, 9, 9, 9, 1, 2}, out{9, 9};
  int32_t q_bounds[] = {0, 2}, k_bounds[] = {0, 3};
  flash::Attention attention{q.packed(), k.padded(3), v.padded(3), out.packed()};
  attention.packed = {vector_of(q_bounds), vector_of(k_bounds), 2, 3};
  attention.causal = true;
  flash::attention_forward(attention, {}, {table}, workspace, stream);
  CHECK(out.holds({1.5, 3}));
}

// The sequence's first row holds ones, and its second zeros.
void test_8_bit_cache(std::string_view dtype, int one) {
  alignas(16) uint8_t bytes[3][16] = {};
  std::memset(bytes[2], one, 16);
  const flash::Tensor cache{bytes, dtype, flash::kHost, 4, {3, 1, 1, 16}, {16, 16, 16, 1}};
  Rows q{1}, out{9};
  float k_descale[] = {0.25}, v_descale[] = {2};
  const flash::Pages pages{table, vector_of(k_descale), vector_of(v_descale)};
  CHECK(pages.k_descale->data == k_descale && pages.v_descale->data == v_descale);
  flash::attention_forward({q.padded(), cache, cache, out.padded()}, {}, pages, workspace, stream);
  CHECK(out.holds({2 / (1 + std::exp(-1.0f))}));
}

}  // namespace

int main() {
  test_append();
  test_packed_queries();
  test_8_bit_cache("float8_e4m3fn", 0x38);
  test_8_bit_cache("float8_e5m2", 0x3c);
  return failures != 0;
}
