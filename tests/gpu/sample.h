#pragma once

// An argument whose layout host and device must agree on.
struct alignas(64) Sample {
  char small;
  double wide;
  int values[3];
};
