// The public C++ API, on host tensors. Keys of zeros weigh all visible values equally.
#include "csrc/attention/attention.h"

#include <cuda_fp16.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/csrc/expect.h"

namespace flash {
namespace {

constexpr int kHeadDim = 8;

// A float16 tensor of one sequence and one head, with one value throughout each row.
class Rows {
 public:
  Rows(std::initializer_list<float> values) {
    for (float value : values) data_.insert(data_.end(), kHeadDim, __half(value));
  }

  Tensor tensor() {
    const int64_t size = data_.size();
    return {data_.data(),
            "float16",
            kHost,
            4,
            {1, size / kHeadDim, 1, kHeadDim},
            {size, kHeadDim, kHeadDim, 1}};
  }

  bool operator==(const Rows& other) const { return data_ == other.data_; }

 private:
  std::vector<__half> data_;
};

class NoWorkspace : public Workspace {
  void* allocate(size_t) override { throw std::logic_error("host tensors need no workspace"); }
} workspace;

void test_causal_forward() {
  Rows q{1, 1, 1}, k{0, 0}, v{2, 4}, out{9, 9, 9};
  Attention attention{q.tensor(), k.tensor(), v.tensor(), out.tensor()};
  attention.causal = true;
  attention_forward(attention, workspace, nullptr);
  EXPECT(out == Rows({0, 2, 3}));
}

void test_append() {
  Rows q{1}, k{0, 9, 9}, v{2, 9, 9}, new_k{0}, new_v{6}, out{9};
  int32_t length = 1;
  KvCache cache;
  cache.seqlens = Tensor{&length, "int32", kHost, 1, {1}, {1}};
  cache.new_k = new_k.tensor();
  cache.new_v = new_v.tensor();
  attention_forward({q.tensor(), k.tensor(), v.tensor(), out.tensor()}, cache, workspace, nullptr);
  EXPECT(out == Rows({4}));
  EXPECT(k == Rows({0, 0, 9}) && v == Rows({2, 6, 9}));
}

void test_backward() {
  Rows q{1}, k{0, 0}, v{2, 4}, out{9}, dout{1}, dq{9}, dk{9, 9}, dv{9, 9};
  float lse = 0;
  Attention attention{q.tensor(), k.tensor(), v.tensor(), out.tensor(),
                      Tensor{&lse, "float32", kHost, 3, {1, 1, 1}, {1, 1, 1}}};
  attention.softmax_scale = 0.25;
  attention_forward(attention, workspace, nullptr);
  EXPECT(std::abs(lse - std::log(2.0f)) < 1e-6f, lse);

  attention_backward(attention, {dout.tensor(), {}, dq.tensor(), dk.tensor(), dv.tensor()},
                     workspace, nullptr);
  // A logit's gradient is its weight, 1/2, times dot(dout, v - out), which is -8 or 8.
  EXPECT(dk == Rows({-1, 1}));
  EXPECT(dq == Rows({0}) && dv == Rows({0.5, 0.5}));
}

template <typename Call>
void expect_refusal(const std::string& expected, Call call) {
  std::string message = "no exception";
  try {
    call();
  } catch (const std::invalid_argument& error) {
    message = error.what();
  }
  EXPECT(message == expected, message);
}

void test_refusals() {
  Rows x{1, 1}, out{9, 9}, too_short{9};
  Attention attention{x.tensor(), x.tensor(), x.tensor(), too_short.tensor()};
  const auto forward = [&] { attention_forward(attention, workspace, nullptr); };
  expect_refusal("out has shape (1, 1, 1, 8); expected (batch=1, seqlen_q=2, heads=1, value_dim=8)",
                 forward);

  attention.out = out.tensor();
  expect_refusal("lse is missing; the backward pass needs that of the forward pass",
                 [&] { attention_backward(attention, {}, workspace, nullptr); });

  attention.v.device = 1;
  expect_refusal("v is on device cuda:1; expected cpu, like q", forward);
  EXPECT(out == Rows({9, 9}));
}

}  // namespace
}  // namespace flash

int main() {
  flash::test_causal_forward();
  flash::test_append();
  flash::test_backward();
  flash::test_refusals();
  return expect::exit_status();
}
