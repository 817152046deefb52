#pragma once

struct Size {
  int bytes;
  const char* dtype;
};

// Every point adds to this one variable.
inline int calls = 0;
