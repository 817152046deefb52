// Whether views share memory. Nothing here is public.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace kernelgen::internal {

// The memory of a tensor.
struct Region {
  const void* data;
  int64_t itemsize;
  int rank;
  const int64_t* shape;
  const int64_t* strides;  // In elements. Null if the elements are in order, with no gaps.

  bool empty() const { return std::count(shape, shape + rank, 0) > 0; }

  // Calls `visit(bytes, steps)` with the stride of each dimension of several elements.
  template <typename Visit>
  void for_each_stride(Visit visit) const {
    int64_t dense = 1;
    for (int i = rank - 1; i >= 0; dense *= shape[i--]) {
      if (shape[i] > 1) visit((strides ? strides[i] : dense) * itemsize, shape[i] - 1);
    }
  }

  // The addresses of its first byte and of its last.
  std::pair<int64_t, int64_t> bounds() const {
    int64_t first = reinterpret_cast<intptr_t>(data), last = first + itemsize - 1;
    for_each_stride(
        [&](int64_t bytes, int64_t steps) { (bytes < 0 ? first : last) += bytes * steps; });
    return {first, last};
  }
};

// Whether a region that is not empty may have two elements at one address. It has none if each of
// its strides passes over all the smaller ones.
inline bool overlaps_itself(const Region& region) {
  bool overlaps = false;
  region.for_each_stride([&](int64_t own, int64_t own_steps) {
    int64_t smaller = -std::abs(own) * own_steps;
    region.for_each_stride([&](int64_t bytes, int64_t steps) {
      if (std::abs(bytes) <= std::abs(own)) smaller += std::abs(bytes) * steps;
    });
    overlaps |= std::abs(own) <= smaller;
  });
  return overlaps;
}

// Whether they have the same elements, in the same order.
inline bool is_same_view(const Region& a, const Region& b) {
  // Neighbouring dimensions that a reshape would join count as one.
  const auto runs = [](const Region& region) {
    std::vector<std::pair<int64_t, int64_t>> all{{region.itemsize, 1}};
    region.for_each_stride([&](int64_t bytes, int64_t steps) {
      if (bytes != all.back().first * all.back().second) all.emplace_back(bytes, 1);
      all.back().second *= steps + 1;
    });
    return all;
  };
  return a.data == b.data && runs(a) == runs(b);
}

// Says whether a distance is a sum of steps, each of which may be taken up to some number of times.
class Steps {
 public:
  void add(int64_t bytes, int64_t most) {
    if (bytes != 0) steps_.push_back({std::abs(bytes), most});
  }

  // Says yes if the search takes too long, which takes strides that no slicing gives.
  bool reach(int64_t distance) {
    std::sort(steps_.begin(), steps_.end(), [](Step a, Step b) { return a.bytes < b.bytes; });
    // A step that the smaller one can make up is more of that one.
    std::vector<Step> joined;
    for (const Step& step : steps_) {
      Step* last = joined.empty() ? nullptr : &joined.back();
      if (last && step.bytes % last->bytes == 0 && step.bytes / last->bytes <= last->most + 1) {
        last->most += step.bytes / last->bytes * step.most;
      } else {
        joined.push_back(
            {step.bytes, step.most, last ? last->below + last->bytes * last->most : 0});
      }
    }
    steps_ = joined;
    return search(steps_.size(), distance);
  }

 private:
  struct Step {
    int64_t bytes, most;
    int64_t below = 0;  // How far the smaller steps go together.
  };

  bool search(size_t count, int64_t distance) {
    if (count == 0) return distance == 0;
    const Step& step = steps_[count - 1];
    for (int64_t times = std::min(step.most, distance / step.bytes);
         times >= 0 && distance - times * step.bytes <= step.below; --times) {
      if (--tries_ < 0 || search(count - 1, distance - times * step.bytes)) return true;
    }
    return false;
  }

  std::vector<Step> steps_;
  int tries_ = 1 << 20;
};

// Whether a byte lies in both. Views that only interleave, as two halves of each row do, have none.
inline bool overlap(const Region& a, const Region& b) {
  if (a.empty() || b.empty()) return false;
  const auto [a_first, a_last] = a.bounds();
  const auto [b_first, b_last] = b.bounds();
  if (a_last < b_first || b_last < a_first) return false;
  // Steps up from the first byte of one must meet steps down from the last byte of the other.
  Steps steps;
  for (const Region* region : {&a, &b}) {
    steps.add(1, region->itemsize - 1);
    region->for_each_stride([&](int64_t bytes, int64_t most) { steps.add(bytes, most); });
  }
  return steps.reach(b_last - a_first);
}

}  // namespace kernelgen::internal
