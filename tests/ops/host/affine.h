#pragma once

#include <cstdint>

template <typename T>
struct Strided {
  T* data;
  int64_t batch, channel, position;

  T& operator()(int b, int c, int l) const { return data[b * batch + c * channel + l * position]; }
};

struct Sizes {
  int batch, channels, length;
};

template <typename Visit>
void for_each(Sizes sizes, Visit visit) {
  for (int b = 0; b < sizes.batch; ++b) {
    for (int c = 0; c < sizes.channels; ++c) {
      for (int l = 0; l < sizes.length; ++l) visit(b, c, l);
    }
  }
}

inline void affine_backward(Strided<const float> grad_out, const float* grad_last,
                            Strided<const float> x, const float* weight, Strided<float> grad_x,
                            float* grad_weight, float* grad_bias, Sizes sizes) {
  for_each(sizes, [&](int b, int c, int l) {
    const bool is_last = grad_last && l == sizes.length - 1;
    const float gradient = grad_out(b, c, l) + (is_last ? grad_last[b * sizes.channels + c] : 0);
    grad_x(b, c, l) = gradient * weight[c];
    grad_weight[b * sizes.channels + c] += gradient * x(b, c, l);
    if (grad_bias) grad_bias[c] += gradient;
  });
}
