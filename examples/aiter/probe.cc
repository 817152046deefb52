// Makes one call on the host: probe HEADS LENGTH HEAD_DIM CAUSAL.
//
// Reads q, k, v, out, d_out and lse from stdin and writes d_q, d_k and d_v to stdout, all as raw
// floats. Names the back end that served on stderr.
#include <cmath>
#include <iostream>
#include <vector>

#include "aiter/mha_bwd.h"

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: probe HEADS LENGTH HEAD_DIM CAUSAL");
  aiter::BackwardArgs args{};
  args.heads = std::stoi(argv[1]);
  args.length = std::stoi(argv[2]);
  args.head_dim = std::stoi(argv[3]);
  args.causal = std::stoi(argv[4]);
  args.scale = 1 / std::sqrt(args.head_dim);

  const size_t rows = size_t(args.heads) * args.length, size = rows * args.head_dim;
  std::vector<float> inputs(5 * size + rows), outputs(3 * size);
  if (!std::cin.read(reinterpret_cast<char*>(inputs.data()), inputs.size() * sizeof(float))) {
    throw std::invalid_argument("expected " + std::to_string(inputs.size()) + " floats on stdin");
  }
  size_t next = 0;
  for (const float** array : {&args.q, &args.k, &args.v, &args.out, &args.d_out, &args.lse}) {
    *array = inputs.data() + size * next++;
  }
  next = 0;
  for (float** array : {&args.d_q, &args.d_k, &args.d_v}) *array = outputs.data() + size * next++;

  const kernelgen::Served<int> served = aiter::mha_bwd(args);
  std::cerr << served.backend;
  std::cout.write(reinterpret_cast<char*>(outputs.data()), outputs.size() * sizeof(float));
  return served.result;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
