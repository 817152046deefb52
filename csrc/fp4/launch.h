// Launches the points of the libraries quantize and dequantize.
#pragma once

#include "csrc/common/launcher.h"
#include "csrc/fp4/geometry.h"

namespace flash::fp4 {

template <typename Kernel>
cudaError_t launch_quantize(const Kernel& kernel, const Params& p, cudaStream_t stream) {
  const int64_t tiles = int64_t{ceil_div(p.rows, kTile)} * ceil_div(p.columns, kTile);
  Launcher launcher(stream);
  if (kernel.key.format == "nvfp4") {
    launcher.clear(p.amax, sizeof(float));
    launcher.launch(kernel.siblings.amax, tiles, kTileThreads, 0, p);
  }
  adapts(p.rule) ? launcher.launch(kernel.siblings.adaptive, tiles, kTileThreads, 0, p)
                 : launcher.launch(kernel, tiles, kTileThreads, 0, p);
  return launcher.status();
}

template <typename Kernel>
cudaError_t launch_dequantize(const Kernel& kernel, const Params& p, cudaStream_t stream) {
  const int chunk = kernel.key.dtype == "fp32" ? 4 : 8;
  const uint32_t across = ceil_div(p.columns, kThreadChunks * kDequantizeThreads * chunk);
  Launcher launcher(stream);
  launcher.launch(kernel, int64_t{p.rows} * across, kDequantizeThreads, 0, p, across);
  return launcher.status();
}

}  // namespace flash::fp4
