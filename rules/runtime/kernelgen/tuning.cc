#include "kernelgen/tuning.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>
#include <tuple>

#include "kernelgen/lookup.h"
#include "kernelgen/recent_choices.h"
#include "kernelgen/row.h"
#include "kernelgen/usage.h"

namespace kernelgen::internal {
namespace {

double log_of(int64_t size) { return std::log2(std::max<double>(size, 0.5)); }

const TunedPoint* listed(const Tuning& tuning, const Route& route, const Row& row) {
  for (const TunedLibrary& library : tuning.libraries) {
    if (*library.first != *route.first) continue;
    const TunedPoint* point =
        std::partition_point(library.points.begin(), library.points.end(),
                             [&](const TunedPoint& each) { return each.index < row.index; });
    return point != library.points.end() && point->index == row.index ? point : nullptr;
  }
  return nullptr;
}

bool have_one_key(const Found& a, const Found& b, size_t inexact_axes) {
  for (size_t depth = a.table->key.size() - inexact_axes; depth < a.table->key.size(); ++depth) {
    if (value_of(*a.row, a.table->key[depth]).number !=
        value_of(*b.row, b.table->key[depth]).number) {
      return false;
    }
  }
  return true;
}

// One pass over the candidates of a call.
class Search {
 public:
  explicit Search(const TunedCall& call) : call_(call) {
    const Tuning& tuning = call.tuning;
    const int current = tuning.current_arch ? tuning.current_arch() : kAnyArch;
    arch_ = call.arch == kCurrentArch ? current : call.arch;
    if (current != kAnyArch && arch_ == current) {
      const char* name = tuning.current_model();
      model_ = std::find_if(tuning.models.begin(), tuning.models.end(),
                            [&](const char* each) { return !std::strcmp(each, name); }) -
               tuning.models.begin();
    }
    std::transform(call.sizes, call.sizes + tuning.sizes.size(), call.logs, log_of);
  }

  int arch() const { return arch_; }

  // The choice that follows `after`. Those that are not linked have yet to be compiled.
  Choice run(const Choice& after, bool is_linked) {
    after_ = after;
    best_ = {};
    const auto next = is_linked ? next_candidate : next_unlinked;
    const auto visit = is_linked ? visit_candidates : visit_unlinked;
    for (const Route& route : call_.routes) {
      route_ = &route;
      if (call_.tuning.inexact_axes) tightest_ = next(**route.first, call_.key, arch_, {});
      visit(**route.first, call_.key, arch_, this,
            [](void* self, const Found& found) { static_cast<Search*>(self)->consider(found); });
    }
    return best_;
  }

  Choice next_linked(const Choice& after) {
    if (after.found.row) return run(after, true);
    return Question(call_, arch_, model_).answer([&] { return run({}, true); });
  }

  Choice next_compiled(Choice last) {
    if (!last.found.model) last = {};
    if (last.route) last.found = {(*last.route->first)->table, last.found.model};
    while ((last = run(last, false)).found.row) {
      Choice choice = last;
      if (compiler->compile(choice.found, call_.key, arch_) && choice.found.row) return choice;
    }
    return {};
  }

 private:
  void consider(const Found& found) {
    Choice choice{route_, found};
    if (const TunedPoint* point = listed(call_.tuning, *route_, *found.row)) {
      for (const int arch : point->dropped_on) {
        if (arch == arch_ || arch == kAnyArch) return;
      }
      // A point that rounds up further than another must have won at the very value of the call,
      // or at the value to which that other rounds it.
      const bool is_tight = have_one_key(found, tightest_, call_.tuning.inexact_axes);
      if (point->is_default && is_tight) choice.reason = Reason::kDefault;
      for (const TunedRow& row : point->rows) {
        if (!is_tight && distance_to(row, call_.tuning.inexact_axes) > 0 && !is_for_tightest(row))
          continue;
        const Reason reason = reason_of(row);
        const double distance = distance_to(row, call_.tuning.sizes.size());
        if (std::tie(reason, distance) < std::tie(choice.reason, choice.distance)) {
          choice.reason = reason;
          choice.distance = distance;
        }
      }
    } else if (!found.entry) {
      return;  // No build would link it.
    }
    if (after_.found.row && !precedes(after_, choice)) return;
    if (!best_.found.row || precedes(choice, best_)) best_ = choice;
  }

  bool is_for_tightest(const TunedRow& row) const {
    const auto& key = tightest_.table->key;
    const size_t count = call_.tuning.inexact_axes;
    for (size_t index = 0; index < count; ++index) {
      const Constant value = value_of(*tightest_.row, key[key.size() - count + index]);
      if (row.sizes[index].value != value.number) return false;
    }
    return true;
  }

  Reason reason_of(const TunedRow& row) const {
    if (row.arch == kAnyArch) return Reason::kWonOnHost;
    if (row.arch != arch_) return Reason::kLinked;
    return row.model == model_ ? Reason::kWonOnModel : Reason::kWonOnArch;
  }

  // Over the first `count` sizes. A factor of two is a distance of one.
  double distance_to(const TunedRow& row, size_t count) const {
    double distance = 0;
    for (size_t index = 0; index < count; ++index) {
      if (row.sizes[index].value == call_.sizes[index]) continue;
      // A smaller size seldom takes a point longer, while one row more may take another wave of
      // tiles. So a row below the call counts as twice as far. The other term keeps apart sizes
      // that have one logarithm.
      const double toll = row.sizes[index].value < call_.sizes[index] ? 1 : 1e-9;
      distance += std::abs(row.sizes[index].log - call_.logs[index]) + toll;
    }
    return distance;
  }

  bool precedes(const Choice& a, const Choice& b) const {
    // Timings from another arch may order the points of one back end. The back ends themselves keep
    // the chain's order.
    if (a.reason == Reason::kLinked && b.reason == a.reason && a.route != b.route) {
      return a.route < b.route;
    }
    const auto own = std::tie(a.reason, a.distance, a.route);
    const auto other = std::tie(b.reason, b.distance, b.route);
    return own != other ? own < other : is_better(a.found, b.found, arch_);
  }

  const TunedCall& call_;
  Choice after_;
  int arch_;
  int model_ = -2;  // No row has this, nor the index past the last model.
  const Route* route_ = nullptr;
  Found tightest_;
  Choice best_;
};

void record(const char* path, const TunedCall& call, int arch, const Choice& choice) {
  std::string more = std::string(", \"tuning\": ") + call.tuning.id + ", \"sizes\": {";
  for (size_t index = 0; index < call.tuning.sizes.size(); ++index) {
    more.append(index ? ", \"" : "\"").append(call.tuning.sizes[index]).append("\": ");
    more += std::to_string(call.sizes[index]);
  }
  more += "}";
  for (const Route& route : call.routes) {
    if (!choice.route || choice.route == &route) {
      record_usage(path, **route.first, call.key, arch, choice.found, more);
    }
  }
}

}  // namespace

Steering* steering = nullptr;

Choice choose(const TunedCall& call, const Choice& after) {
  Search search(call);
  Choice choice = after.found.model ? Choice() : search.next_linked(after);
  if (!choice.found.row && compiler) choice = search.next_compiled(after);
  const char* path = usage_path();
  if (path && (choice.found.row || !after.found.row)) record(path, call, search.arch(), choice);
  return choice;
}

void throw_untuned(const TunedCall& call) {
  Search search(call);
  const bool has_declined = search.run({}, true).found.row;
  std::string text = std::string(call.tuning.label) + " has no point for";
  const Table& table = *(*call.routes[0].first)->table;
  for (size_t depth = 0; depth < table.key.size() - call.tuning.inexact_axes; ++depth) {
    text.append(" ").append(table.key[depth].name).append("=") += text_of(call.key[depth]);
  }
  for (size_t index = 0; index < call.tuning.sizes.size(); ++index) {
    text.append(" ").append(call.tuning.sizes[index]).append("=") +=
        std::to_string(call.sizes[index]);
  }
  if (has_declined) {
    throw MissingKernel(text + ": each linked point declined the call. Tune this problem, or add " +
                        "a point that takes it to the tuning's default.");
  }
  for (const Route& route : call.routes) {
    const Selection& first = **route.first;
    text += next_candidate(first, call.key, search.arch()).row
                ? "\nThe table says that the points of " + std::string(first.table->label) +
                      " for it were wrong, crashed or hung."
                : "\n" + miss_text(first, call.key, search.arch());
  }
  throw MissingKernel(text);
}

}  // namespace kernelgen::internal
