// One logit at a time, for the paths that need not be fast. logits.cuh does the same on matrices.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#include "csrc/attention/core/mask.h"

namespace flash {

struct Logit {
  float value;       // In base 2.
  float derivative;  // Of the natural logit, by the dot product.
};

FLASH_HOST_DEVICE Logit logit_of(float score, const Params& p, const Mask& mask, int batch,
                                 int head, int query, int key) {
  const Logits& logits = p.logits;
  score *= p.score_descale(batch, head / p.group);
  Logit x{score * logits.scale, p.softmax_scale};
  if (logits.cap != 0) {
    const float squashed = tanhf(score * logits.cap_scale);
    x = {squashed * logits.cap, (1 - squashed * squashed) * p.softmax_scale};
  }
  const float slope = logits.alibi_slopes.value_or(batch, head, 0);
  x.value -= kLog2E * slope * fabsf(mask.diagonal(query) - key);
  return x;
}

}  // namespace flash
