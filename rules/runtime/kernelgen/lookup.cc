#include "kernelgen/lookup.h"

#include <algorithm>
#include <cstring>

#include "kernelgen/usage.h"

namespace kernelgen::internal {
namespace {

// A shared library may load, and add its selection, while another thread looks a point up.
Selection* next_of(const Selection& selection) {
  return __atomic_load_n(&selection.next, __ATOMIC_ACQUIRE);
}

// A value as rows hold it. No row holds the result for an unknown string.
int64_t encode(const Axis& axis, const Value& value) {
  if (axis.type != Type::kString) return value.number;
  const auto* found = std::lower_bound(axis.strings.begin(), axis.strings.end(), value.text);
  return found != axis.strings.end() && *found == value.text ? found - axis.strings.begin() : -1;
}

struct Search {
  const Table& table;
  const Entry* entries;  // Null to search all declared points.
  const Value* key;
  int arch;

  const Row* best_of(Span<Row> same_key) const {
    const Row* best = nullptr;
    int best_rank = -1;
    for (const Row& row : same_key) {
      if (entries && !entries[row.index]) continue;
      const int rank = rank_on(table.codes[entries ? row.built : row.declared], arch);
      if (rank > best_rank) {
        best = &row;
        best_rank = rank;
      }
    }
    return best;
  }

  // `rows` agree on the axes before `depth`, so they are sorted by this one.
  const Row* descend(Span<Row> rows, size_t depth) const {
    if (depth == table.key.size()) return best_of(rows);
    const int64_t wanted = encode(table.key[depth], key[depth]);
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

// Orders what two selections found for one key as one selection of both would.
bool is_better(const Found& a, const Found& b, int arch) {
  for (size_t axis = a.table->exact_axes; axis < a.table->key.size(); ++axis) {
    if (a.row->key[axis] != b.row->key[axis]) return a.row->key[axis] < b.row->key[axis];
  }
  const int lead =
      rank_on(a.table->codes[a.row->built], arch) - rank_on(b.table->codes[b.row->built], arch);
  return lead ? lead > 0 : a.row->index < b.row->index;
}

}  // namespace

// The dynamic loader runs constructors and destructors one at a time, so these need no lock.
void join(Selection& first, Selection& selection) {
  Selection* last = &first;
  while (last != &selection && last->next) last = last->next;
  if (last != &selection) __atomic_store_n(&last->next, &selection, __ATOMIC_RELEASE);
}

void leave(Selection& first, Selection& selection) {
  for (Selection* each = &first; each; each = each->next) {
    if (each->next == &selection) __atomic_store_n(&each->next, selection.next, __ATOMIC_RELEASE);
  }
}

int resolve_arch(const Table& table, int arch) {
  if (arch != kCurrentArch) return arch;
  return table.current_arch ? table.current_arch() : kAnyArch;
}

int rank_on(const Codes& codes, int arch) {
  if (arch == kAnyArch || !*codes.names) return 0;
  for (const Range& range : codes.ranges) {
    if (range.first <= arch && arch <= range.last) return range.rank;
  }
  return -1;
}

Found search_linked(const Selection& first, const Value* key, int arch) {
  Found best;
  for (const Selection* each = &first; each; each = next_of(*each)) {
    const Table& table = *each->table;
    if (const Row* row = Search{table, each->entries, key, arch}.descend(table.rows, 0)) {
      const Found found{&table, row, each->entries[row->index]};
      if (!best.row || is_better(found, best, arch)) best = found;
    }
  }
  return best;
}

const Row* search_declared(const Table& table, const Value* key, int arch) {
  return Search{table, nullptr, key, arch}.descend(table.rows, 0);
}

Found find(const Selection& first, const Value* key, int arch) {
  arch = resolve_arch(*first.table, arch);
  const Found found = search_linked(first, key, arch);
  if (const char* path = usage_path()) record_usage(path, first, key, arch, found);
  return found;
}

std::vector<Found> linked(const Selection& first) {
  size_t longest = 0;
  for (const Selection* each = &first; each; each = next_of(*each)) {
    longest = std::max(longest, each->table->rows.size());
  }
  std::vector<Found> points;
  for (size_t position = 0; position < longest; ++position) {
    for (const Selection* each = &first; each; each = next_of(*each)) {
      if (position >= each->table->rows.size()) continue;
      const Row& row = each->table->rows[position];
      const bool is_repeat = !points.empty() && !std::strcmp(points.back().row->text, row.text);
      if (each->entries[row.index] && !is_repeat) {
        points.push_back({each->table, &row, each->entries[row.index]});
      }
    }
  }
  return points;
}

std::vector<std::string_view> backend_names(const Chain& chain) {
  std::vector<std::string_view> names;
  for (const Route& route : chain.routes) {
    if (names.empty() || names.back() != route.backend) names.push_back(route.backend);
  }
  return names;
}

}  // namespace kernelgen::internal
