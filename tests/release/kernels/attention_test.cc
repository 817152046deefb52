// The released attention.h. Each struct is filled both by position and by name.
#include "csrc/attention/attention.h"

#include <type_traits>

#include "tests/release/kernels/support.h"

namespace {

NoWorkspace workspace;
const cudaStream_t stream = nullptr;

flash::Tensor one_lse(float& lse) {
  return {&lse, "float32", flash::kHost, 3, {1, 1, 1}, {1, 1, 1}};
}

void test_tensor() {
  static_assert(flash::kHost == -1 && flash::Tensor::kMaxRank >= 4);
  const flash::Tensor empty;
  CHECK(!empty.data && empty.dtype.empty() && empty.device == flash::kHost && empty.rank == 0);

  int32_t number = 0;
  const flash::Tensor t{&number, "int32", 3, 2, {5, 6}, {7, 8}};
  CHECK(t.data == &number && t.dtype == "int32" && t.device == 3 && t.rank == 2);
  CHECK(t.shape[0] == 5 && t.shape[1] == 6 && t.strides[0] == 7 && t.strides[1] == 8);
  CHECK(flash::dtype_axis({nullptr, "bfloat16"}) == "bf16");
}

void test_defaults() {
  const flash::Attention a{};
  CHECK(!a.lse && !a.packed && !a.softmax_scale && !a.causal && !a.alibi_slopes);
  CHECK(a.window_left == -1 && a.window_right == -1 && a.softcap == 0);
  const flash::KvCache c{};
  CHECK(!c.seqlens && !c.batch_idx && !c.leftpad && !c.new_k && !c.new_v && c.num_splits == 0);
  const flash::Gradients g{};
  CHECK(!g.dlse && !g.deterministic);
  const flash::PackedSequences p{};
  CHECK(p.max_seqlen_q == 0 && p.max_seqlen_k == 0);
}

// The device of each tensor says at which position it was given.
void test_order_of_the_fields() {
  const auto at = [](int position) { return flash::Tensor{nullptr, "", position}; };

  const flash::PackedSequences p{at(0), at(1), 2, 3};
  CHECK(p.cu_seqlens_q.device == 0 && p.cu_seqlens_k.device == 1);
  CHECK(p.max_seqlen_q == 2 && p.max_seqlen_k == 3);

  const flash::Attention a{at(0), at(1), at(2), at(3), at(4), p, 0.5, true, 8, 9, 1.5, at(11)};
  CHECK(a.q.device == 0 && a.k.device == 1 && a.v.device == 2 && a.out.device == 3);
  CHECK(a.lse->device == 4 && a.packed->max_seqlen_k == 3 && a.softmax_scale == 0.5 && a.causal);
  CHECK(a.window_left == 8 && a.window_right == 9 && a.softcap == 1.5);
  CHECK(a.alibi_slopes->device == 11);
  static_assert(std::is_same_v<decltype(a.window_left), int64_t>);
  static_assert(std::is_same_v<decltype(a.softmax_scale), std::optional<double>>);

  const flash::KvCache c{at(0), at(1), at(2), at(3), at(4), 5};
  CHECK(c.seqlens->device == 0 && c.batch_idx->device == 1 && c.leftpad->device == 2);
  CHECK(c.new_k->device == 3 && c.new_v->device == 4 && c.num_splits == 5);

  const flash::Gradients g{at(0), at(1), at(2), at(3), at(4), true};
  CHECK(g.dout.device == 0 && g.dlse->device == 1 && g.dq.device == 2 && g.dk.device == 3);
  CHECK(g.dv.device == 4 && g.deterministic);
}

// Keys of zeros weigh all visible values equally.
void test_masks() {
  Rows q{1, 1, 1}, k{0, 0, 0}, v{1, 2, 6}, out{9, 9, 9};
  flash::Attention attention{q.padded(), k.padded(), v.padded(), out.padded()};
  flash::attention_forward(attention, workspace, stream);
  CHECK(out.holds({3, 3, 3}));

  attention.window_left = 0;
  attention.window_right = 1;
  flash::attention_forward(attention, workspace, stream);
  CHECK(out.holds({1.5, 4, 6}));

  attention.window_left = -1;
  attention.causal = true;
  flash::attention_forward(attention, workspace, stream);
  CHECK(out.holds({1, 1.5, 3}));
}

void test_logits() {
  Rows q{1}, k{1, 0}, v{1, 0}, out{9};
  float lse = 0, slopes[] = {0.75};
  flash::Attention attention{q.padded(), k.padded(), v.padded(), out.padded()};
  attention.lse = one_lse(lse);
  const auto first_logit_is = [&](float logit) {
    flash::attention_forward(attention, workspace, stream);
    return near(lse, std::log(std::exp(logit) + 1)) && out.holds({1 / (1 + std::exp(-logit))});
  };
  CHECK(first_logit_is(4));
  attention.softmax_scale = 0.125;
  CHECK(first_logit_is(2));
  attention.softcap = 0.5;
  CHECK(first_logit_is(0.5f * std::tanh(4.0f)));
  attention.alibi_slopes = vector_of(slopes);
  CHECK(first_logit_is(0.5f * std::tanh(4.0f) - 0.75f));
}

void test_packed_sequences() {
  Rows q{1, 1, 1}, k{0, 0, 0}, v{2, 4, 7}, out{9, 9, 9};
  int32_t q_bounds[] = {0, 1, 3}, k_bounds[] = {0, 2, 3};
  flash::Attention attention{q.packed(), k.packed(), v.packed(), out.packed()};
  attention.packed = flash::PackedSequences{vector_of(q_bounds), vector_of(k_bounds), 2, 2};
  flash::attention_forward(attention, workspace, stream);
  CHECK(out.holds({3, 7, 7}));
}

void test_kv_cache() {
  Rows q{1}, k{9, 9, 9, 9, 0, 9}, v{9, 9, 9, 9, 2, 9}, new_k{0}, new_v{6}, out{9};
  int32_t length[] = {2}, entry[] = {1}, skipped[] = {1};
  flash::attention_forward(
      {q.padded(), k.padded(2), v.padded(2), out.padded()},
      {vector_of(length), vector_of(entry), vector_of(skipped), new_k.padded(), new_v.padded(), 2},
      workspace, stream);
  CHECK(out.holds({4}) && k.holds({9, 9, 9, 9, 0, 0}) && v.holds({9, 9, 9, 9, 2, 6}));
}

void test_backward() {
  Rows q{1}, k{0, 0}, v{2, 4}, out{9}, dout{1}, dq{9}, dk{9, 9}, dv{9, 9};
  float lse = 0, dlse = 4;
  const flash::Attention attention{q.padded(), k.padded(), v.padded(), out.padded(), one_lse(lse)};
  flash::attention_forward(attention, workspace, stream);

  // A logit's gradient is its weight, 1/2, times dot(dout, v - out) + dlse. The scale is 1/4.
  flash::Gradients gradients{dout.padded(), std::nullopt, dq.padded(), dk.padded(), dv.padded()};
  flash::attention_backward(attention, gradients, workspace, stream);
  CHECK(dq.holds({0}) && dk.holds({-2, 2}) && dv.holds({0.5, 0.5}));

  gradients.dlse = one_lse(dlse);
  gradients.deterministic = true;
  flash::attention_backward(attention, gradients, workspace, stream);
  CHECK(dk.holds({-1.5, 2.5}));
}

void test_a_bad_argument() {
  Rows x{1}, out{9};
  flash::Attention attention{x.padded(), x.padded(), x.padded(), out.padded()};
  attention.softcap = -1;
  CHECK(is_refused([&] { flash::attention_forward(attention, workspace, stream); }));
  CHECK(out.holds({9}));
}

}  // namespace

int main() {
  test_tensor();
  test_defaults();
  test_order_of_the_fields();
  test_masks();
  test_logits();
  test_packed_sequences();
  test_kv_cache();
  test_backward();
  test_a_bad_argument();
  return failures != 0;
}
