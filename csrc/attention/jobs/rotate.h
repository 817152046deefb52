#pragma once

#include "csrc/attention/core/params.h"
#include "csrc/attention/jobs/job.h"

namespace flash {

// Rotary embedding of the queries and the new keys of a cache. An item is one pair of columns.
struct Rotate {
  struct Part {
    View from, to;
    int rows, heads;
    int step;  // From the position of a row to that of the next.
  };

  Part q, k;
  View cos, sin;  // By position.
  const int32_t* first_positions;
  int batch, positions;
  int pairs, turned_pairs;
  bool interleaved;

  FLASH_HOST_DEVICE int64_t items(const Part& part) const {
    return int64_t{batch} * part.rows * part.heads * pairs;
  }
  FLASH_HOST_DEVICE int64_t count() const { return items(q) + items(k); }

  template <typename T>
  FLASH_HOST_DEVICE void run(int64_t item) const {
    item < items(q) ? turn<T>(q, item) : turn<T>(k, item - items(q));
  }

  template <typename T>
  FLASH_HOST_DEVICE void turn(const Part& part, int64_t item) const {
    const int pair = take_index(item, pairs), head = take_index(item, part.heads);
    const int row = take_index(item, part.rows), entry = static_cast<int>(item);
    const bool neighbours = interleaved || pair >= turned_pairs;
    const int first = neighbours ? 2 * pair : pair,
              second = first + (neighbours ? 1 : turned_pairs);
    const T* from = part.from.at<T>(entry, row, head);
    T x = from[first], y = from[second];
    if (pair < turned_pairs) {
      const int position =
          clamp<int64_t>(int64_t{first_positions[entry]} + row * part.step, 0, positions - 1);
      const float c = cos.at<T>(0, position, 0)[pair], s = sin.at<T>(0, position, 0)[pair];
      const float real = x, imaginary = y;
      x = T(real * c - imaginary * s);
      y = T(real * s + imaginary * c);
    }
    T* to = part.to.at<T>(entry, row, head);
    to[first] = x;
    to[second] = y;
  }
};

}  // namespace flash
