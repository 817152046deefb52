// Every point compiles these, under the same names, with its own TILE.
#pragma once

template <typename T>
__global__ void store(T* x) {
  *x = TILE;
}

inline void launch(int* x) { store<<<1, 1>>>(x); }
