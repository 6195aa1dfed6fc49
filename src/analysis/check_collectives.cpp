#include "src/analysis/check_collectives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "collectives/model/operations.hpp"
#include "runtime/core/statistics.hpp"
#include "runtime/core/units.hpp"
#include "src/analysis/sweep_tests.hpp"

namespace podbench {
namespace {

using Grade = DeviceVerdict::Grade;

constexpr std::size_t fewest_peer_groups = 3;

void take_median_of_cycles(MeasuredSweep& sweep) {
  std::map<std::int64_t, std::vector<double>> by_size;
  for (const auto& [cycle, sizes] : sweep.cycles) {
    for (const auto& [bytes, busbw] : sizes) by_size[bytes].push_back(busbw);
  }
  for (auto& [bytes, rates] : by_size) sweep.busbw[bytes] = median(rates);
}

std::vector<MeasuredSweep> sweeps_of(const Run& run) {
  std::vector<MeasuredSweep> sweeps;
  std::map<std::string, std::size_t> positions;
  for (const Result& result : run.results) {
    const double busbw = result.metrics.number("busbw_gb_per_s");
    if (!is_collective(result.benchmark) || result.skipped() || result.params.integer("bytes") < 1 ||
        !std::isfinite(busbw))
      continue;
    const Fields params = result.params.without({"bytes", "count", "in_place", "repeat"});
    const auto [position, is_new] = positions.try_emplace(measurement_id(result.benchmark, params), sweeps.size());
    if (is_new) sweeps.push_back({result.benchmark, params});
    MeasuredSweep& sweep = sweeps[position->second];
    sweep.results.push_back(&result);
    double& best = sweep.cycles[result.params.integer("repeat", 1)][result.params.integer("bytes")];
    best = std::max(best, busbw);
  }
  for (MeasuredSweep& sweep : sweeps) take_median_of_cycles(sweep);
  return sweeps;
}

std::string work_of(const MeasuredSweep& sweep) {
  return measurement_id(sweep.benchmark, sweep.params.without({"group_index"}));
}

/// The sweeps of all the groups that did each work.
class Peaks {
 public:
  void add(const std::vector<MeasuredSweep>& sweeps) {
    for (const MeasuredSweep& sweep : sweeps) sizes_[work_of(sweep)].push_back(sweep.busbw);
  }

  /// The sweep's and the median other's peak over the large sizes that they share; NaN with fewer than `fewest` others.
  [[nodiscard]] std::pair<double, double> against(const MeasuredSweep& sweep, std::size_t fewest) const {
    const auto found = sizes_.find(work_of(sweep));
    if (found == sizes_.end() || found->second.size() < fewest) return {NAN, NAN};
    double own = NAN;
    std::vector<double> others;
    for (const auto& other : found->second) {
      const SharedPeaks peaks = shared_peaks(sweep.busbw, other);
      own = std::fmax(own, peaks.own);
      if (peaks.other > 0) others.push_back(peaks.other);
    }
    return {own, others.empty() ? NAN : median(others)};
  }

 private:
  std::map<std::string, std::vector<BusbwBySize>> sizes_;
};

std::optional<Finding> weigh(const Run& run, const MeasuredSweep& sweep, std::pair<double, double> peaks,
                             const char* kind, const char* reference) {
  const double share = peaks.first / peaks.second;
  if (!(share < (times_links(run) ? 0.9 : 0.5))) return std::nullopt;
  return Finding{share < 0.75 && times_links(run) ? Severity::fail : Severity::warn,
                 kind,
                 {},
                 fmt::format("{} peaks at {:.1f} GB/s busbw, {:.0f}% of {} ({:.1f}).", sweep.name(), peaks.first,
                             100 * share, reference, peaks.second)};
}

/// An all-reduce is a reduce-scatter and an all-gather, so those show what the links can carry.
std::optional<Finding> test_against_halves(const Run& run, const MeasuredSweep& sweep,
                                           const std::vector<MeasuredSweep>& all) {
  if (sweep.benchmark != "all_reduce" || !times_links(run) || sweep.largest_bytes() < std::int64_t{gibibyte})
    return std::nullopt;
  for (const MeasuredSweep& other : all) {
    if ((other.benchmark != "all_gather" && other.benchmark != "reduce_scatter") ||
        other.largest_bytes() > sweep.largest_bytes() || sweep.peak() >= 0.75 * other.peak() ||
        other.params.without({"op"}) != sweep.params.without({"op"})) {
      continue;
    }
    return Finding{Severity::warn,
                   "slow_algorithm",
                   {},
                   fmt::format("{} peaks at {:.1f} GB/s busbw, and {} shows that the same links carry {:.1f}. Try "
                               "NCCL_ALGO=Ring, or another NCCL.",
                               sweep.name(), sweep.peak(), other.benchmark, other.peak())};
  }
  return std::nullopt;
}

/// A node's group goes by its host's name.
std::string group_of(const Run& run, const Fields& params) {
  const auto place = std::ranges::find(run.ranks, params.integer("group_index"), &RankIdentity::node);
  if (params.text("group") == "node" && place != run.ranks.end()) return place->host;
  return params.text("group") + (params.has("group_index") ? " " + params.text("group_index") : "");
}

void record_finding(Finding finding, SweepVerdict& verdict, Run& run) {
  const bool is_of_one_host = verdict.params.text("group") == "node" || (run.header.nodes == 1 && !run.ranks.empty());
  if (finding.suspects.empty() && is_of_one_host && finding.kind != "sweep_dip")
    finding.suspects = {run.header.nodes == 1 ? run.ranks[0].host : verdict.group};
  if (finding.severity > Severity::info) {
    verdict.grade = std::max(verdict.grade, finding.severity == Severity::fail ? Grade::fail : Grade::warn);
    verdict.evidence += " See " + finding.kind + ".";
  }
  run.findings.push_back(std::move(finding));
}

}  // namespace

void check_collectives(Run& run, const std::vector<Run>& baseline) {
  const std::vector<MeasuredSweep> sweeps = sweeps_of(run);
  Peaks peers;
  peers.add(sweeps);
  Peaks earlier;
  for (const Run& other : baseline) {
    if (other.gpu() == run.gpu() && other.header.nodes == run.header.nodes && times_links(other) == times_links(run))
      earlier.add(sweeps_of(other));
  }
  for (const MeasuredSweep& sweep : sweeps) {
    SweepVerdict verdict{.benchmark = sweep.benchmark, .params = sweep.params, .group = group_of(run, sweep.params)};
    const std::pair<double, double> then = earlier.against(sweep, 1);
    std::optional<Finding> on_links = test_against_links(run, sweep, verdict);
    if (then.second > 0) {
      verdict.figures.set({"share_of_baseline", then.first / then.second});
      verdict.evidence += fmt::format(" It gives {:.0f}% of the baseline.", 100 * then.first / then.second);
      const bool is_possible = !on_links || on_links->kind != "above_link_rate";
      if (is_possible && then.first >= 0.9 * then.second) verdict.grade = std::max(verdict.grade, Grade::pass);
    } else if (!baseline.empty()) {
      verdict.evidence += " The baseline has no such sweep on the same GPUs and nodes.";
    }
    for (std::optional<Finding> finding : {on_links, test_for_dips(run, sweep), test_for_slow_cycles(run, sweep),
                                           test_for_stragglers(run, sweep), test_against_halves(run, sweep, sweeps),
                                           weigh(run, sweep, peers.against(sweep, fewest_peer_groups), "slow_group",
                                                 "the median of the groups beside it"),
                                           weigh(run, sweep, then, "below_baseline", "the baseline")}) {
      if (finding) record_finding(std::move(*finding), verdict, run);
    }
    if (std::ranges::any_of(sweep.results, [](const Result* it) { return it->metrics.integer("wrong") > 0; })) {
      verdict.grade = Grade::fail;
      verdict.evidence += " It gave wrong values.";
    }
    run.sweeps.push_back(std::move(verdict));
  }
}

}  // namespace podbench
