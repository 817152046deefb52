#include "csrc/attention/jobs/wide_queries.h"

#include "csrc/attention/core/sequence.h"
#include "csrc/attention/jobs/run_job.h"
#include "csrc/attention/jobs/widen.dispatch.h"

namespace flash {

void widen_queries(const Attention& attention, Params& p, Scratch& scratch, cudaStream_t stream) {
  Widen job{p.q, nullptr, query_sequences(p).entries(), p.q_rows, p.heads, p.head_dim / 8};
  if (job.count() == 0) return;
  job.to = scratch.allocate(job.count() * sizeof(Chunk<uint16_t>));
  run_job(job, attention.out, stream, [](std::string_view dtype) { return widen::get({dtype}); });
  const int64_t row = int64_t{p.heads} * p.head_dim;
  p.q = {job.to, p.cu_seqlens_q ? 0 : p.q_rows * row, row, p.head_dim};
}

}  // namespace flash
