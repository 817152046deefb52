#include "csrc/attention/jobs/rotary.h"

#include "csrc/attention/jobs/rotate.dispatch.h"
#include "csrc/attention/jobs/run_job.h"
#include "csrc/attention/tensor_checker.h"

namespace flash {
namespace {

// All but the tensors that are rotated.
Rotate validate(const Attention& a, const KvCache& cache, const Params& p) {
  if (!cache.rotary_cos || !cache.rotary_sin) {
    reject("only ", cache.rotary_cos ? "rotary_cos" : "rotary_sin", " is given; expected both");
  }
  if (!cache.new_k) reject("rotary_cos is given without k; it applies to q and the appended k");
  check_dtype("q", a.q, {"float16", "bfloat16"});
  check_shape("rotary_cos", *cache.rotary_cos, {{"positions"}, {"rotary_dim / 2"}});
  const int64_t positions = cache.rotary_cos->shape[0], pairs = cache.rotary_cos->shape[1];
  if (positions < greater(p.k_rows, 1)) {
    reject("rotary_cos has ", positions, " positions; expected at least the ", p.k_rows,
           " that a sequence of the cache can hold");
  }
  if (2 * pairs > p.head_dim) {
    reject("rotary_cos has ", pairs, " columns; expected at most head_dim / 2, ", p.head_dim / 2);
  }
  const auto table = [&](std::string_view name, const Tensor& tensor) -> View {
    check_shape(name, tensor, {{"positions", positions}, {"rotary_dim / 2", pairs}});
    TensorChecker(a).common(name, tensor, a.q.dtype, Access::kRead);
    check_dense_rows(name, tensor);
    return {tensor.data, 0, tensor.strides[0], 0};
  };
  return {{},
          {},
          table("rotary_cos", *cache.rotary_cos),
          table("rotary_sin", *cache.rotary_sin),
          p.seqused_k,
          p.batch,
          checked_size("the length of rotary_cos", positions),
          p.head_dim / 2,
          static_cast<int>(pairs),
          cache.rotary_interleaved};
}

}  // namespace

void apply_rotary(const Attention& a, const KvCache& cache, Params& p, Scratch& scratch,
                  cudaStream_t stream) {
  if (!cache.rotary_cos && !cache.rotary_sin) return;
  Rotate job = validate(a, cache, p);
  // As in flash-attn, queries that see every key all have the same position.
  const bool masked = a.causal || a.window_left >= 0 || a.window_right >= 0 || a.attention_chunk;
  job.q = {p.q, {}, p.q_rows, p.heads, masked};
  job.k = {p.new_k, {}, p.new_rows, p.kv_heads, 1};
  if (job.count() == 0) return;

  auto* memory = static_cast<uint16_t*>(scratch.allocate(2 * job.count() * sizeof(uint16_t)));
  for (Rotate::Part* part : {&job.q, &job.k}) {
    const int64_t row = int64_t{part->heads} * p.head_dim;
    part->to = {memory, part->rows * row, row, p.head_dim};
    memory += 2 * job.items(*part);
  }
  run_job(job, a.q, stream, [](std::string_view dtype) { return rotate::get({dtype}); });
  p.q = job.q.to;
  p.new_k = job.k.to;
}

}  // namespace flash
