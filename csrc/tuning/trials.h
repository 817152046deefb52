// The problems that the tuners time. A check compares some rows of one head with sums in double
// precision. It finds a broken candidate, and leaves the edge cases to //tests/python.
#pragma once

#include <map>

#include "csrc/attention/attention.h"
#include "csrc/attention/core/params.h"
#include "csrc/common/device.h"
#include "csrc/paged/core/params.h"
#include "csrc/tuning/array.h"

namespace flash::tuned {

struct Shape {
  std::string_view dtype, kv_dtype;
  bool causal;
  int64_t batch, queries, keys, heads, kv_heads, head_dim;
  int64_t value_dim = head_dim;

  Shape with_value_dim(int64_t columns) const {
    Shape narrower = *this;
    narrower.value_dim = columns;
    return narrower;
  }

  // As in the two grids of docs/kernel-benchmarks.md.
  static Shape standard(std::string_view dtype, std::string_view kv_dtype, bool causal,
                        int64_t head_dim, int64_t keys);
  static Shape decoding(std::string_view dtype, std::string_view kv_dtype, int64_t head_dim,
                        int64_t keys);
};

// Some rows of a result's last head, by their index.
using Sample = std::map<int64_t, std::vector<double>>;

// What every trial has: the tensors of a forward pass, and temporary memory.
class Operands : Workspace {
 protected:
  explicit Operands(const Shape& shape);

  // For one run. It takes back the memory of the last.
  LaunchContext context();

  const Shape shape_;
  Array q_, k_, v_, out_;

 private:
  void* allocate(size_t bytes) override;

  LaunchContext context_;
  std::multimap<size_t, std::pair<Array, bool>> blocks_;  // By size, with whether each is in use.
};

class ForwardTrial : protected Operands {
 public:
  explicit ForwardTrial(const Shape& shape);

  void reset() { out_.fill_with_nan(); }
  bool check() const;

 protected:
  Params dense() const;
  PagedParams paged() const;
  PagedParams of_8_bits() const;

 private:
  Attention attention() const;

  Array block_table_;
  Sample expected_;
};

class BackwardTrial : protected Operands {
 public:
  explicit BackwardTrial(const Shape& shape);

  void reset();
  bool check() const;

 protected:
  BackwardParams problem() const;

 private:
  Array lse_, dout_, dq_, dk_, dv_;
  Sample expected_dq_, expected_dk_, expected_dv_;
};

}  // namespace flash::tuned
