#include "csrc/attention/jobs/merge_states.dispatch.h"
#include "csrc/attention/jobs/run_job.h"
#include "csrc/attention/tensor_checker.h"

namespace flash {

void merge_attention_states(const AttentionState& a, const AttentionState& b,
                            const AttentionState& merged, cudaStream_t stream) {
  check_dtype("out_a", a.out, {"float16", "bfloat16"});
  const bool packed = a.out.rank == 3;
  const TensorChecker check(a.out, "out_a", a.out.dtype, packed);
  check.rows_shape("out_a", a.out, {"batch"}, check.q_rows(Extent::kAny), {"heads"}, {"value_dim"});
  const auto size = [&](int from_end) {
    return checked_size("a dimension of out_a", a.out.shape[a.out.rank - from_end]);
  };
  Params p{};
  p.batch = packed ? 1 : size(4);
  p.q_rows = size(3);
  p.heads = size(2);
  p.value_dim = size(1);
  if (p.value_dim % 8 != 0) {
    reject("the last dimension of out_a is ", p.value_dim, "; expected a multiple of 8");
  }
  const auto read = [&](const char* out, const char* lse, const AttentionState& state,
                        Access access) -> MergeStates::State {
    return {check.like_out(out, state.out, access, p), check.like_lse(lse, state.lse, access, p)};
  };
  const MergeStates job{read("out_a", "lse_a", a, Access::kRead),
                        read("out_b", "lse_b", b, Access::kRead),
                        read("out", "lse", merged, Access::kWrite),
                        p.batch,
                        p.q_rows,
                        p.heads,
                        p.value_dim / 8};
  check_apart({{"out", merged.out}, {"lse", merged.lse}},
              {{"out_a", a.out}, {"lse_a", a.lse}, {"out_b", b.out}, {"lse_b", b.lse}});
  run_job(job, a.out, stream, [](std::string_view dtype) { return merge_states::get({dtype}); });
}

}  // namespace flash
