#include <vector>

#include "sum/tuned.tuner.h"

struct Trial {
  explicit Trial(const acme::tuned::Key& key) : x(key.count, 1) {}
  int run(const acme::tuned::Kernel& kernel) { return kernel(x.data(), x.size(), &total); }
  bool check() const { return total == x.size(); }
  void reset() { total = -1; }

  std::vector<float> x;
  float total = -1;
};

int main() { return acme::tuned::tune<Trial>(); }
