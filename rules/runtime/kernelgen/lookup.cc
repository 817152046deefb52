#include "kernelgen/lookup.h"

#include <algorithm>

#include "kernelgen/usage.h"

namespace kernelgen::internal {
namespace {

// A value as rows hold it. No row holds the result for an unknown string.
int64_t encode(const Axis& axis, const Value& value) {
  if (axis.type != Type::kString) return value.number;
  const auto* found = std::lower_bound(axis.strings.begin(), axis.strings.end(), value.text);
  return found != axis.strings.end() && *found == value.text ? found - axis.strings.begin() : -1;
}

struct Search {
  const Table& table;
  const Value* key;
  int arch;
  Among among;

  const Row* best_of(Span<Row> same_key) const {
    const Row* best = nullptr;
    int best_rank = -1;
    for (const Row& row : same_key) {
      if (among == Among::kLinked && !row.entry) continue;
      const int rank = rank_on(among == Among::kLinked ? row.codes : row.declared, arch);
      if (rank > best_rank) {
        best = &row;
        best_rank = rank;
      }
    }
    return best;
  }

  // `rows` agree on the axes before `depth`, so they are sorted by this one.
  const Row* descend(Span<Row> rows, size_t depth) const {
    if (depth == table.axes.size()) return best_of(rows);
    const int64_t wanted = encode(table.axes[depth], key[depth]);
    const bool exact = depth < table.exact_axes;
    const Row* first = std::partition_point(
        rows.first, rows.last, [&](const Row& row) { return row.key[depth] < wanted; });
    while (first != rows.last && (!exact || first->key[depth] == wanted)) {
      const Row* last = std::partition_point(
          first, rows.last, [&](const Row& row) { return row.key[depth] == first->key[depth]; });
      if (const Row* found = descend({first, last}, depth + 1)) return found;
      first = last;
    }
    return nullptr;
  }
};

}  // namespace

int resolve_arch(const Table& table, int arch) {
  if (arch != kCurrentArch) return arch;
  return table.current_arch ? table.current_arch() : kAnyArch;
}

int rank_on(Span<Code> codes, int arch) {
  if (arch == kAnyArch || codes.size() == 0) return 0;
  int rank = -1;
  for (const Code& code : codes) {
    if (code.lowest <= arch && arch <= code.highest) rank = std::max(rank, code.rank);
  }
  return rank;
}

const Row* search(const Table& table, const Value* key, int arch, Among among) {
  return Search{table, key, arch, among}.descend(table.rows, 0);
}

const Row* find(const Table& table, const Value* key, int arch) {
  arch = resolve_arch(table, arch);
  const Row* row = search(table, key, arch, Among::kLinked);
  static const char* const path = usage_path();
  if (path) record_usage(path, table, key, arch, row);
  return row;
}

}  // namespace kernelgen::internal
