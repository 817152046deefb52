#include "csrc/paged/validate.h"

#include "csrc/attention/validate.h"

namespace flash {
namespace {

constexpr int kMaxPageShift = 8;

// Sequences with up to this many queries, times the heads of a group, count as decoding.
constexpr int kMostDecodeRows = 64;

int read_page_shift(int64_t page_size) {
  for (int shift = 0; shift <= kMaxPageShift; ++shift) {
    if (page_size == 1 << shift) return shift;
  }
  reject("the page size is ", page_size, "; expected a power of two from 1 to ",
         1 << kMaxPageShift);
}

View read_cache(std::string_view name, const Tensor& cache, std::string_view dtype, Access access,
                const TensorChecker& check, const PagedParams& p) {
  check_shape(name, cache,
              {{"pages", p.pages},
               {"page_size", p.page_rows()},
               {"kv_heads", p.kv_heads},
               {"head_dim", p.head_dim}});
  check.common(name, cache, dtype, access);
  check_dense_rows(name, cache);
  check_aligned_rows(name, cache);
  return {cache.data, cache.strides[0], cache.strides[1], cache.strides[2]};
}

View read_descale(std::string_view name, const std::optional<Tensor>& factors, const Attention& a,
                  const TensorChecker& check, int kv_heads) {
  if (!factors) return {};
  if (a.k.dtype == a.q.dtype) {
    reject(name, " is given for a cache of ", a.k.dtype, "; it applies only to 8-bit floats");
  }
  const bool shared = factors->rank == 0 || (factors->rank == 1 && factors->shape[0] == 1);
  if (!shared) check_shape(name, *factors, {{"kv_heads", kv_heads}});
  check.common(name, *factors, "float32", Access::kRead);
  return {factors->data, 0, 0, shared ? 0 : factors->strides[0]};
}

}  // namespace

PagedParams validate(const Attention& a, const KvCache& cache, const Pages& pages) {
  if (cache.batch_idx || cache.leftpad) {
    reject(cache.batch_idx ? "cache_batch_idx" : "cache_leftpad",
           " is given; it must be absent with a block_table");
  }
  if (a.packed && (cache.seqlens || cache.new_k || cache.new_v)) {
    reject("packed queries take their lengths from cu_seqlens_k, and cannot append");
  }
  const Tensor& table = pages.block_table;
  check_shape("k_cache", a.k, {{"pages"}, {"page_size"}, {"kv_heads"}, {"head_dim"}});
  check_shape("block_table", table, {{"batch"}, {"pages of a sequence"}});
  const int page_shift = read_page_shift(a.k.shape[1]);
  const int64_t capacity = int64_t{checked_size("the width of block_table", table.shape[1])}
                           << page_shift;

  const TensorChecker check(a);
  PagedParams p{read_all_but_kv(a, check, {capacity, a.k.shape[2]}, Access::kWrite)};
  p.page_shift = page_shift;
  p.pages = checked_size("the number of pages", a.k.shape[0]);

  check_shape("block_table", table, {{"batch", p.batch}, {"pages of a sequence"}});
  check.common("block_table", table, "int32", Access::kRead);
  check_dense_rows("block_table", table);
  p.block_table = static_cast<const int32_t*>(table.data);
  p.table_stride = table.strides[0];

  check_dtype("k_cache", a.k, {a.q.dtype, "float8_e4m3fn", "float8_e5m2"});
  if (a.k.dtype != a.q.dtype && p.head_dim % 16 != 0) {
    reject("head_dim is ", p.head_dim, "; expected a multiple of 16 for a cache of ", a.k.dtype);
  }
  const Access access = cache.new_k ? Access::kWrite : Access::kRead;
  p.k = read_cache("k_cache", a.k, a.k.dtype, access, check, p);
  p.v = read_cache("v_cache", a.v, a.k.dtype, access, check, p);
  p.k_descale = read_descale("k_descale", pages.k_descale, a, check, p.kv_heads);
  p.v_descale = read_descale("v_descale", pages.v_descale, a, check, p.kv_heads);

  p.cache_seqlens = check.indices("cache_seqlens", cache.seqlens, {"batch", p.batch});
  read_append_and_splits(cache, check, p);

  // Only the decode kernels split. In a padded batch, either all sequences decode or none does.
  const int few = p.splits > 1 ? p.max_queries : greater(kMostDecodeRows / p.group, 1);
  p.most_decode_queries = a.packed || p.max_queries <= few ? lesser(p.max_queries, few) : 0;
  return p;
}

}  // namespace flash
