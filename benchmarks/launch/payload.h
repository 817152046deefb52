#pragma once

// The arguments of the kernel, which does nothing.
struct Payload {
  char bytes[256];
};

inline constexpr int kLargeSharedBytes = 96 * 1024;
