#include "kernelgen/lookup.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>

#include "kernelgen/usage.h"

namespace kernelgen::internal {
namespace {

std::atomic<uint64_t> changes;

// A shared library may load, and add its selection, while another thread looks a point up.
Selection* next_of(const Selection& selection) {
  return __atomic_load_n(&selection.next, __ATOMIC_ACQUIRE);
}

template <typename T>
int three_way(T a, T b) {
  return a == b ? 0 : a < b ? -1 : 1;
}

int compare_tuples(const Constant& constant, const Value& value);

// Orders values as the generator sorts them. A NaN equals none.
inline int compare(const Constant& constant, const Value& value) {
  if (constant.type != value.type) return three_way(constant.type, value.type);
  if (value.type <= Type::kInt) return three_way(constant.number, value.number);
  if (value.type == Type::kFloat) return three_way(constant.real, value.real);
  if (value.type == Type::kTuple) return compare_tuples(constant, value);
  return std::string_view(constant.text, constant.length).compare(value.text);
}

int compare_tuples(const Constant& constant, const Value& value) {
  const size_t length = value.number;
  for (size_t index = 0; index < std::min(length, constant.items.size()); ++index) {
    if (const int order = compare(constant.items[index], value.item(index))) return order;
  }
  return three_way(constant.items.size(), length);
}

// The indices of the axis's values that may serve `value` are among [first, second).
inline std::pair<size_t, size_t> range_for(const Axis& axis, const Value& value) {
  size_t first = 0;
  for (size_t last = axis.match == Match::kDivisor ? 0 : axis.values.size(); first < last;) {
    const size_t middle = (first + last) / 2;
    const int order = compare(axis.values[middle], value);
    if (order == 0 && axis.match == Match::kEqual) return {middle, middle + 1};
    order < 0 ? first = middle + 1 : last = middle;
  }
  return {first, axis.match == Match::kEqual ? first : axis.values.size()};
}

// Calls `visit` with each run of rows that have one key which serves `key`, the preferred first,
// until it returns true. `rows` agree on the axes before `depth`, so they are sorted by that one.
// With `kOpen`, any value of an open axis serves.
template <bool kOpen = false, typename Visit>
bool descend(const Table& table, const Value* key, Span<Row> rows, size_t depth,
             const Visit& visit) {
  if (depth == table.key.size()) return visit(rows);
  const Axis& axis = table.key[depth];
  const bool is_free = kOpen && axis.is_open;
  const auto range =
      is_free ? std::pair<size_t, size_t>(0, axis.values.size()) : range_for(axis, key[depth]);
  const Row* first = std::partition_point(
      rows.first, rows.last, [&](const Row& row) { return row.values[depth] < range.first; });
  while (first != rows.last && first->values[depth] < range.second) {
    const Row* last = std::partition_point(first, rows.last, [&](const Row& row) {
      return row.values[depth] == first->values[depth];
    });
    const bool fits = is_free || axis.match != Match::kDivisor || serves(*first, axis, key[depth]);
    if (fits && descend<kOpen>(table, key, {first, last}, depth + 1, visit)) return true;
    first = last;
  }
  return false;
}

// A miss if the selection lacks the point.
inline Found point_of(const Selection& selection, const Row& row, int arch) {
  const Entry entry = selection.entries[row.index];
  if (!entry) return {};
  const size_t shared_bytes = selection.shared_bytes_on ? selection.shared_bytes_on(entry, arch)
                              : selection.shared_bytes  ? *selection.shared_bytes[row.index]
                                                        : 0;
  return {selection.table, &row, entry, shared_bytes};
}

// Also a miss if the point does not run on `arch`.
inline Found offer(const Selection& selection, const Row& row, int arch) {
  const Found found = point_of(selection, row, arch);
  const bool runs = found.row && rank_on(found.table->codes[row.built], arch) >= 0 &&
                    (!found.shared_bytes || found.shared_bytes <= shared_limit(*found.table, arch));
  return runs ? found : Found();
}

const Codes& codes_of(const Found& found) {
  return found.table->codes[found.entry ? found.row->built : found.row->declared];
}

// Code for an arch with a suffix, such as 90a, is for those GPUs alone. Triton's takes any.
bool may_compile_for(const Table& table, const Row& row, int arch) {
  const Codes& declared = table.codes[row.declared];
  return table.launcher || rank_on(declared, arch) >= 0 || std::strstr(declared.names, "compute_");
}

// Whether the build has compiled the point for this arch, or has tried to.
bool is_settled(const Selection& first, const Row& row, int arch) {
  if (rank_on(first.table->codes[row.built], arch) < 0) return false;
  for (const Selection* each = &first; each; each = next_of(*each)) {
    if (each->entries[row.index]) return true;
    for (const Filter& filter : each->filters) {
      if (filter.kind == Filter::kRejected && filter.dropped[row.index] == '1') return true;
    }
  }
  return false;
}

Found next_compiled(const Selection& first, const Value* key, int arch, const Found& after) {
  arch = resolve_arch(*first.table, arch);
  for (Found last{first.table, after.model}; (last = next_unlinked(first, key, arch, last)).row;) {
    Found point = last;
    if (!compiler->compile(point, key, arch)) break;
    if (point.row) return point;
  }
  return {};
}

void note_use(const Selection& first, const Value* key, int arch, const Found& found) {
  if (const char* path = usage_path()) {
    record_usage(path, first, key, resolve_arch(*first.table, arch), found);
  }
}

}  // namespace

Compiler* compiler = nullptr;

bool serves(const Row& row, const Axis& axis, const Value& value) {
  const Constant& own = value_of(row, axis);
  if (axis.match == Match::kDivisor) return value.number % own.number == 0;
  return axis.match == Match::kEqual ? compare(own, value) == 0 : compare(own, value) >= 0;
}

bool is_better(const Found& a, const Found& b, int arch) {
  for (size_t depth = 0; depth < a.table->key.size(); ++depth) {
    const Match match = a.table->key[depth].match;
    if (match == Match::kEqual) continue;
    const int64_t own = value_of(*a.row, a.table->key[depth]).number;
    const int64_t other = value_of(*b.row, b.table->key[depth]).number;
    if (own != other) return match == Match::kAtLeast ? own < other : own > other;
  }
  const int lead = rank_on(codes_of(a), arch) - rank_on(codes_of(b), arch);
  return lead ? lead > 0 : a.row->index < b.row->index;
}

// The dynamic loader runs constructors and destructors one at a time, so these need no lock.
void join(Selection& first, Selection& selection) {
  ++changes;
  Selection* last = &first;
  while (last != &selection && last->next) last = last->next;
  if (last != &selection) __atomic_store_n(&last->next, &selection, __ATOMIC_RELEASE);
}

void leave(Selection& first, Selection& selection) {
  ++changes;
  for (Selection* each = &first; each; each = each->next) {
    if (each->next == &selection) __atomic_store_n(&each->next, selection.next, __ATOMIC_RELEASE);
  }
}

uint64_t selection_changes() { return changes; }

int resolve_arch(const Table& table, int arch) {
  if (arch != kCurrentArch) return arch;
  return table.current_arch ? table.current_arch() : kAnyArch;
}

size_t shared_limit(const Table& table, int arch) {
  return arch == kAnyArch || !table.shared_limit ? SIZE_MAX : table.shared_limit(arch);
}

int rank_on(const Codes& codes, int arch) {
  if (arch == kAnyArch || !*codes.names) return 0;
  for (const Range& range : codes.ranges) {
    if (range.first <= arch && arch <= range.last) return range.rank;
  }
  return -1;
}

const Constant& value_by_id(const Table& table, const Row& row, uint64_t id) {
  static constexpr Constant kAbsent = {Type::kNone, 0, 0, {}, "none", 4, "null"};
  for (const Axis& axis : table.params) {
    if (axis.id == id) return value_of(row, axis);
  }
  return kAbsent;
}

Found next_candidate(const Selection& first, const Value* key, int arch, const Found& after) {
  arch = resolve_arch(*first.table, arch);
  Found best;
  for (const Selection* each = &first; each; each = next_of(*each)) {
    descend(*each->table, key, each->table->rows, 0, [&](Span<Row> same_key) {
      bool has_one = false;
      for (const Row& row : same_key) {
        const Found found = offer(*each, row, arch);
        if (!found.row || (after.row && !is_better(after, found, arch))) continue;
        if (!best.row || is_better(found, best, arch)) best = found;
        has_one = true;
      }
      return has_one;
    });
  }
  return best;
}

const Row* search_declared(const Table& table, const Value* key, int arch) {
  const Row* best = nullptr;
  int best_rank = -1;
  descend(table, key, table.rows, 0, [&](Span<Row> same_key) {
    for (const Row& row : same_key) {
      const int rank = rank_on(table.codes[row.declared], arch);
      if (rank > best_rank) {
        best = &row;
        best_rank = rank;
      }
    }
    return best != nullptr;
  });
  return best;
}

Found find(const Selection& first, const Value* key, int arch, const Found& after, Among among) {
  Found found;
  if (among & kLinked && !after.model) found = next_candidate(first, key, arch, after);
  if (among & kCompiled && !found.row && compiler) found = next_compiled(first, key, arch, after);
  if (found.row || (among & kLinked && !after.row)) note_use(first, key, arch, found);
  return found;
}

void visit_unlinked(const Selection& first, const Value* key, int arch, void* context,
                    void (*visit)(void* context, const Found&)) {
  const Table& table = *first.table;
  if (!compiler || !table.is_device_only) return;
  bool is_listed = false;
  descend(table, key, table.rows, 0, [&](Span<Row> same_key) {
    for (const Row& row : same_key) {
      if (!may_compile_for(table, row, arch)) continue;
      is_listed = true;
      if (!is_settled(first, row, arch)) visit(context, {&table, &row});
    }
    return false;
  });
  if (is_listed || !table.models) return;
  for (const Axis& axis : table.key) {
    if (axis.is_open && !std::isfinite(key[axis.column].real)) return;
  }
  descend<true>(table, key, table.rows, 0, [&](Span<Row> same_key) {
    for (const Row& row : same_key) {
      const bool is_model = table.models[row.index] == '1';
      if (is_model && may_compile_for(table, row, arch)) visit(context, {&table, &row});
    }
    return false;
  });
}

Found next_unlinked(const Selection& first, const Value* key, int arch, const Found& after) {
  struct Search {
    const Found& after;
    int arch;
    Found best;
  } search{after, arch, {}};
  visit_unlinked(first, key, arch, &search, [](void* context, const Found& found) {
    auto& [after, arch, best] = *static_cast<Search*>(context);
    if (after.row && !is_better(after, found, arch)) return;
    if (!best.row || is_better(found, best, arch)) best = found;
  });
  return search.best;
}

void visit_candidates(const Selection& first, const Value* key, int arch, void* context,
                      void (*visit)(void* context, const Found&)) {
  for (const Selection* each = &first; each; each = next_of(*each)) {
    descend(*each->table, key, each->table->rows, 0, [&](Span<Row> same_key) {
      for (const Row& row : same_key) {
        if (const Found found = offer(*each, row, arch); found.row) visit(context, found);
      }
      return false;
    });
  }
}

std::vector<Found> candidates(const Selection& first, const Value* key, int arch) {
  arch = resolve_arch(*first.table, arch);
  std::vector<Found> points;
  visit_candidates(first, key, arch, &points, [](void* points, const Found& found) {
    static_cast<std::vector<Found>*>(points)->push_back(found);
  });
  const auto before = [&](const Found& a, const Found& b) { return is_better(a, b, arch); };
  std::sort(points.begin(), points.end(), before);
  points.erase(std::unique(points.begin(), points.end(), std::not_fn(before)), points.end());
  for (const Found& point : points) note_use(first, key, arch, point);
  if (points.empty()) note_use(first, key, arch, {});
  return points;
}

std::vector<Found> linked(const Selection& first, int arch) {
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
      if (each->entries[row.index] && !is_repeat) points.push_back(point_of(*each, row, arch));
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
