// The layout of a tuning's generated table.
//
// It holds no keys. A row applies to a call if its point is one of the call's candidates.
#pragma once

#include "kernelgen/table.h"

namespace kernelgen::internal {

struct TunedSize {
  int64_t value;
  double log;
};

// A problem that a point has won, or on which it was the fastest of a back end that lost.
struct TunedRow {
  int arch;   // Such as 90, 0 for the host, or -1 for a back end that lost.
  int model;  // Into the tuning's `models`, or -1.
  const TunedSize* sizes;
};

struct TunedPoint {
  uint32_t index;  // In its library's order of declaration.
  bool is_default;
  Span<TunedRow> rows;
  Span<int> dropped_on;  // The archs on which it was wrong, crashed or hung.
};

struct TunedLibrary {
  Selection* const* first;
  // Sorted by index. Among them is each that a build of all points and archs would link.
  Span<TunedPoint> points;
};

struct Tuning {
  const char* label;
  const char* id;           // As JSON.
  Span<const char*> sizes;  // The key's `round_up` and `divides` axes count as the first of these.
  size_t inexact_axes;
  Span<const char*> models;
  Span<TunedLibrary> libraries;
  int (*current_arch)();  // These two are null if no point is for a GPU.
  const char* (*current_model)();
};

// The name of the current CUDA device as a table has it, such as "NVIDIA H200". Empty without one.
const char* current_cuda_model();

}  // namespace kernelgen::internal
