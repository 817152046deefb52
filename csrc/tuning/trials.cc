#include "csrc/tuning/trials.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "csrc/attention/validate.h"
#include "csrc/common/check.h"
#include "csrc/paged/validate.h"

namespace flash::tuned {
namespace {

constexpr int64_t kPageRows = 16;

// The first row, the last, and some between them.
Sample zeros(int64_t rows, int64_t width) {
  Sample sample;
  for (int step = 0; step < 8; ++step) sample[(rows - 1) * step / 7].resize(width);
  return sample;
}

double dot(const Row& a, const Row& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add(std::vector<double>& sum, double factor, const Row& row) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * row[i];
}

bool sees(const Shape& shape, int64_t query, int64_t key) {
  return !shape.causal || key <= query + shape.keys - shape.queries;
}

// Rounding to bfloat16 gives errors of about 0.003, and weights in e4m3 of about 0.03.
bool agrees(const Array& result, const Sample& expected, double tolerance = 0.02) {
  const std::vector<Row> rows = result.last_head();
  for (const auto& [index, wanted] : expected) {
    double error = 0, norm = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      error += std::pow(rows[index][i] - wanted[i], 2);
      norm += std::pow(wanted[i], 2);
    }
    // The last term is for gradients that float16 holds only as subnormal numbers.
    if (!(std::sqrt(error) <= tolerance * std::sqrt(norm) + 1e-5)) return false;
  }
  return true;
}

}  // namespace

Shape Shape::standard(std::string_view dtype, std::string_view kv_dtype, bool causal,
                      int64_t head_dim, int64_t keys) {
  const int64_t heads = 2048 / head_dim;
  return {dtype, kv_dtype, causal,  ceil_div<int64_t>(16384, keys), keys, keys,
          heads, heads,    head_dim};
}

Shape Shape::decoding(std::string_view dtype, std::string_view kv_dtype, int64_t head_dim,
                      int64_t keys) {
  return {dtype, kv_dtype, false, ceil_div<int64_t>(131072, keys), 1, keys, 32, 8, head_dim};
}

Operands::Operands(const Shape& s)
    : shape_(s),
      q_(s.dtype, {s.batch, s.queries, s.heads, s.head_dim}),
      k_(s.kv_dtype, {s.batch, s.keys, s.kv_heads, s.head_dim}),
      v_(s.kv_dtype, {s.batch, s.keys, s.kv_heads, s.value_dim}),
      out_(s.dtype == "e4m3" ? "bf16" : s.dtype, {s.batch, s.queries, s.heads, s.value_dim}),
      context_(DeviceScope(q_.tensor().device).launch_context(nullptr, *this)) {
  q_.fill_randomly(1);
  k_.fill_randomly(2);
  v_.fill_randomly(3);
}

LaunchContext Operands::context() {
  for (auto& [bytes, block] : blocks_) block.second = false;
  return context_;
}

// A candidate is checked before it is timed, so no timed run has to allocate.
void* Operands::allocate(size_t bytes) {
  auto block = std::find_if(blocks_.lower_bound(bytes), blocks_.end(),
                            [](const auto& each) { return !each.second.second; });
  if (block == blocks_.end()) {
    block = blocks_.insert({bytes, {Array("e4m3", {static_cast<int64_t>(bytes)}), false}});
  }
  block->second.second = true;
  return block->second.first.tensor().data;
}

ForwardTrial::ForwardTrial(const Shape& s)
    : Operands(s),
      block_table_("int32", {s.batch, ceil_div(s.keys, kPageRows)}),
      expected_(zeros(s.queries, s.value_dim)) {
  std::vector<int32_t> pages(s.batch * ceil_div(s.keys, kPageRows));
  std::iota(pages.begin(), pages.end(), 0);
  block_table_.repeat(pages);

  const auto q = q_.last_head(), k = k_.last_head(), v = v_.last_head();
  for (auto& [query, out] : expected_) {
    double total = 0;
    for (int64_t key = 0; key < s.keys && sees(s, query, key); ++key) {
      const double weight = std::exp(dot(q[query], k[key]) / std::sqrt(s.head_dim));
      add(out, weight, v[key]);
      total += weight;
    }
    for (double& each : out) each /= total;
  }
}

bool ForwardTrial::check() const {
  return agrees(out_, expected_, shape_.dtype == "e4m3" ? 0.07 : 0.02);
}

Attention ForwardTrial::attention() const {
  Attention attention{q_.tensor(), k_.tensor(), v_.tensor(), out_.tensor()};
  attention.causal = shape_.causal;
  return attention;
}

Params ForwardTrial::dense() const { return validate(attention()); }

PagedParams ForwardTrial::of_8_bits() const { return validate_8_bit(attention(), {}); }

PagedParams ForwardTrial::paged() const {
  if (shape_.keys % kPageRows != 0) {
    reject("seqlen_k is ", shape_.keys, "; expected a multiple of ", kPageRows);
  }
  Attention attention = this->attention();
  for (Tensor* cache : {&attention.k, &attention.v}) {
    cache->shape[0] *= shape_.keys / kPageRows;
    cache->shape[1] = kPageRows;
    cache->strides[0] = kPageRows * cache->strides[1];
  }
  return validate(attention, {}, {block_table_.tensor()});
}

// The gradients are a function of any `out` and `lse`, so no forward pass has to run.
BackwardTrial::BackwardTrial(const Shape& s)
    : Operands(s),
      lse_("fp32", {s.batch, s.heads, s.queries}),
      dout_(s.dtype, {s.batch, s.queries, s.heads, s.value_dim}),
      dq_(s.dtype, {s.batch, s.queries, s.heads, s.head_dim}),
      dk_(s.dtype, {s.batch, s.keys, s.kv_heads, s.head_dim}),
      dv_(s.dtype, {s.batch, s.keys, s.kv_heads, s.value_dim}),
      expected_dq_(zeros(s.queries, s.head_dim)),
      expected_dk_(zeros(s.keys, s.head_dim)),
      expected_dv_(zeros(s.keys, s.value_dim)) {
  constexpr float kLse = 7;  // Above every logit.
  lse_.repeat(std::vector<float>{kLse});
  out_.fill_randomly(4);
  dout_.fill_randomly(5);

  const auto q = q_.last_head(), k = k_.last_head(), v = v_.last_head();
  const auto out = out_.last_head(), dout = dout_.last_head();
  const double scale = 1 / std::sqrt(s.head_dim);
  const auto weight = [&](int64_t query, int64_t key) {
    return sees(s, query, key) ? std::exp(dot(q[query], k[key]) * scale - kLse) : 0;
  };
  const auto dscore = [&](int64_t query, int64_t key) {
    return weight(query, key) * (dot(dout[query], v[key]) - dot(dout[query], out[query])) * scale;
  };
  for (auto& [query, dq] : expected_dq_) {
    for (int64_t key = 0; key < s.keys; ++key) add(dq, dscore(query, key), k[key]);
  }
  for (auto& [key, dk] : expected_dk_) {
    for (int64_t query = 0; query < s.queries; ++query) {
      add(dk, dscore(query, key), q[query]);
      add(expected_dv_[key], weight(query, key), dout[query]);
    }
  }
}

void BackwardTrial::reset() {
  for (Array* each : {&dq_, &dk_, &dv_}) each->fill_with_nan();
}

bool BackwardTrial::check() const {
  return agrees(dq_, expected_dq_) && agrees(dk_, expected_dk_) && agrees(dv_, expected_dv_);
}

BackwardParams BackwardTrial::problem() const {
  Attention attention{q_.tensor(), k_.tensor(), v_.tensor(), out_.tensor(), lse_.tensor()};
  attention.causal = shape_.causal;
  return validate(attention,
                  Gradients{dout_.tensor(), {}, dq_.tensor(), dk_.tensor(), dv_.tensor()});
}

}  // namespace flash::tuned
