#include "src/analysis/sweep_tests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/core/statistics.hpp"
#include "runtime/core/text.hpp"
#include "runtime/core/units.hpp"
#include "src/analysis/expected_bandwidth.hpp"
#include "src/analysis/metrics.hpp"
#include "src/card/model/specs.hpp"

namespace podbench {
namespace {

using Grade = DeviceVerdict::Grade;

// Shares of the expected bandwidth.
constexpr double normal_share = 0.8;
constexpr double failing_share = 0.5;
constexpr double hopeless_share = 0.02;
// Traffic between pairs also depends on routing and on NCCL's channels for each peer.
constexpr double failing_share_of_pairs = 0.25;
// No RDMA network is slower, for a whole node.
constexpr double least_network_gb_per_s = 10;
// No GPU reaches its NICs faster than 16 lanes of PCIe 6 do.
constexpr double most_gb_per_s_to_nics = 128;
constexpr double clock_slack = 1.02;

constexpr std::int64_t plateau_bytes = 1 * gibibyte;
constexpr std::int64_t large_bytes = 16 * mebibyte;
constexpr std::int64_t smallest_dip_bytes = 1 * mebibyte;
constexpr double dip_share = 0.65;
constexpr double collapse_share = 0.25;
constexpr double slow_cycle_share = 0.75;

std::string size_text(std::int64_t bytes) { return format_size(static_cast<std::uint64_t>(bytes)); }
std::string rate_text(double rate) { return fmt::format("{:.{}f}", rate, rate < 10 ? 2 : rate < 100 ? 1 : 0); }

bool is_still_rising(const MeasuredSweep& sweep) {
  const auto half = sweep.busbw.upper_bound(sweep.largest_bytes() / 2 + sweep.largest_bytes() / 64);
  if (half == sweep.busbw.begin()) return sweep.largest_bytes() < plateau_bytes;
  const auto& [bytes, busbw] = *std::prev(half);
  const double doublings = std::log2(static_cast<double>(sweep.largest_bytes()) / static_cast<double>(bytes));
  return sweep.busbw.rbegin()->second > busbw * std::pow(1.1, doublings) &&
         sweep.busbw.rbegin()->second == sweep.peak();
}

std::string why_unjudged(const Run& run, const MeasuredSweep& sweep) {
  if (run.header.backend == "host") return "the host back end has no expected value";
  if (run.header.shared_gpu) return "ranks shared the GPU";
  if (sweep.params.integer("ranks") < 2) return "one rank uses no link";
  if (run.gpu().empty()) return "the GPU's model is not known: import the log with --gpu";
  if (find_links(run.gpu()) == nullptr) return fmt::format("the links of '{}' are not known", run.gpu());
  if (run.header.nodes == 0) return "the number of nodes is not known: import the log with --nodes";
  if (run.header.nodes > 1 && !run.system.has("nic_gbit_per_s"))
    return "it has no expected value, or needs --network for one";
  return "it has no expected value";
}

/// The least that any algorithm sends over the network, for each GPU and each byte of busbw.
double least_network_share(const MeasuredSweep& sweep, const CollectiveLimit& limit) {
  const double ranks = sweep.params.number("ranks");
  const double domains = ranks * limit.wire_share;
  // Switches that sum take each domain's buffer once, and a domain need not fetch the blocks that it has.
  if (sweep.benchmark == "all_reduce") return domains / (2 * (ranks - 1));
  if (sweep.benchmark == "all_gather" || sweep.benchmark == "reduce_scatter") return (domains - 1) / (ranks - 1);
  return limit.wire_share;
}

/// What each GPU can send if it borrows the NICs that the rest of its node leaves idle.
double most_wire_gb_per_s(const Run& run, const MeasuredSweep& sweep, const CollectiveLimit& limit) {
  if (!run.system.has("nic_gbit_per_s")) return std::max(limit.wire_gb_per_s, most_gb_per_s_to_nics);
  const double ranks = sweep.params.number("ranks");
  double senders = 1.0 * run.header.ranks / run.header.nodes;
  if (sweep.params.text("group") != "rail") senders = ranks / std::ceil(ranks / senders);
  if (sweep.benchmark == "sendrecv") senders = 1;
  const double of_node = run.system.number("nics_per_node") * run.system.number("nic_gbit_per_s") / 8;
  return std::max(limit.wire_gb_per_s, std::fmin(of_node / senders, most_gb_per_s_to_nics));
}

/// The busbw that no algorithm can pass; infinite where the links that would bound it are only assumed.
double highest_possible(const Run& run, const MeasuredSweep& sweep, const CollectiveLimit& limit) {
  if (!limit.crosses_network) return limit.is_assumed ? INFINITY : limit.highest_busbw;
  const double share = least_network_share(sweep, limit);
  const double of_network = most_wire_gb_per_s(run, sweep, limit) / share;
  // The limit is the lower of the network's, as the group's own NICs set it, and that of the links inside a domain.
  const double of_own_nics = limit.wire_gb_per_s / (sweep.benchmark == "all_reduce" ? share : limit.wire_share);
  const bool has_nvlink = find_links(run.gpu())->has("nvlink_gb_per_s");
  return has_nvlink && limit.highest_busbw < 0.999 * of_own_nics ? std::min(of_network, limit.highest_busbw)
                                                                 : of_network;
}

std::string describe_wire(const MeasuredSweep& sweep, const CollectiveLimit& limit, Fields& figures) {
  const double ring = sweep.peak() * limit.wire_share;
  double summed = sweep.peak() * limit.least_wire_share;
  if (limit.crosses_network && summed > clock_slack * limit.wire_gb_per_s)
    summed = sweep.peak() * least_network_share(sweep, limit);
  const bool beats_ring = ring > limit.wire_gb_per_s && summed < ring;
  const double sent = beats_ring ? summed : ring;
  figures.set_all({{"wire_gb_per_s", sent}, {"least_wire_gb_per_s", summed}, {"link_gb_per_s", limit.wire_gb_per_s}});
  std::string text = fmt::format("Each GPU sends {} of {} GB/s on {}", rate_text(sent), rate_text(limit.wire_gb_per_s),
                                 limit.crosses_network ? "the network" : title_of(limit.kind));
  if (sent > clock_slack * limit.wire_gb_per_s) {
    return text + (limit.is_assumed ? ", so the links are faster than assumed."
                                    : ", so it also used NICs that others left idle.");
  }
  if (beats_ring) {
    return text + (sweep.benchmark == "all_reduce"
                       ? ": no ring could give this busbw, so NCCL summed on the way, with NVLS or a tree."
                       : ": no ring could give this busbw, so each block crossed the network only where it had to.");
  }
  return text + (limit.crosses_network && summed < 0.85 * ring
                     ? fmt::format(" in a ring, or {} in a tree.", rate_text(summed))
                     : ".");
}

/// For a figure that is under the expected one. `remark` gets what the reader should know of it.
Grade grade_shortfall(const Run& run, const MeasuredSweep& sweep, const CollectiveLimit& limit, std::string& remark) {
  const double share = sweep.peak() / limit.expected_busbw;
  const bool is_large = sweep.largest_bytes() >= large_bytes;
  const bool doubts_network = limit.is_assumed && run.header.nodes > 1 && sweep.params.text("group") != "node";
  if (is_large && share < hopeless_share && !doubts_network) return Grade::fail;
  if (sweep.largest_bytes() < plateau_bytes / 4 || is_still_rising(sweep)) {
    remark = fmt::format("The sweep ends at {}, before its plateau: go on to {}.", size_text(sweep.largest_bytes()),
                         size_text(std::max(8 * plateau_bytes, 2 * sweep.largest_bytes())));
    return Grade::inconclusive;
  }
  if (!limit.is_assumed) {
    const bool is_pairwise = limit.crosses_network && (sweep.benchmark == "alltoall" || sweep.benchmark == "sendrecv");
    return share < (is_pairwise ? failing_share_of_pairs : failing_share) ? Grade::fail : Grade::warn;
  }
  if (!doubts_network) {
    remark = "PCIe gives much less where traffic crosses the CPUs, and the path is not known.";
    return Grade::inconclusive;
  }
  if (sweep.peak() < least_network_gb_per_s) {
    remark = "That is less than one 100 Gb/s NIC carries.";
    return Grade::warn;
  }
  remark = "That is normal if the cluster has fewer or slower links: state them with --network and --nvlink-domain.";
  return Grade::inconclusive;
}

/// Counts the results in which each rank stood out.
class Votes {
 public:
  void add(const Run& run, std::int64_t rank, double amount) {
    const RankIdentity* place = run.find_rank(rank);
    if (place == nullptr) return;
    by_host_[place->host].emplace_back(place, amount);
    ++total_;
  }

  struct Winner {
    std::string name;
    std::string suspect;
    std::size_t results;
    double amount;
  };

  /// One rank, or failing that one host, that stood out in enough of the `possible` results, with few rivals.
  [[nodiscard]] std::optional<Winner> winner(std::size_t possible, bool has_other_hosts) const {
    const auto wins = [&](std::size_t votes) {
      return votes >= std::clamp<std::size_t>(possible, 2, 3) && 4 * votes >= possible && 4 * votes >= 3 * total_;
    };
    for (const auto& [host, votes] : by_host_) {
      std::map<const RankIdentity*, std::size_t> by_rank;
      std::vector<double> amounts;
      for (const auto& [place, amount] : votes) {
        ++by_rank[place];
        amounts.push_back(amount);
      }
      for (const auto& [place, count] : by_rank) {
        if (wins(count))
          return Winner{fmt::format("rank {} ({})", place->rank, place->suspect()), place->suspect(), count,
                        median(amounts)};
      }
      if (has_other_hosts && wins(votes.size())) return Winner{host, host, votes.size(), median(amounts)};
    }
    return std::nullopt;
  }

 private:
  std::map<std::string, std::vector<std::pair<const RankIdentity*, double>>> by_host_;
  std::size_t total_ = 0;
};

}  // namespace

SharedPeaks shared_peaks(const BusbwBySize& own, const BusbwBySize& other) {
  SharedPeaks peaks;
  for (auto it = own.lower_bound(large_bytes); it != own.end(); ++it) {
    const auto same = other.find(it->first);
    if (same != other.end()) peaks = {std::fmax(peaks.own, it->second), std::fmax(peaks.other, same->second)};
  }
  return peaks;
}

double MeasuredSweep::peak() const {
  return std::ranges::max_element(busbw, {}, [](const auto& it) { return it.second; })->second;
}

std::string MeasuredSweep::name() const { return describe(benchmark, params); }

std::optional<Finding> test_against_links(const Run& run, const MeasuredSweep& sweep, SweepVerdict& verdict) {
  const double busbw = sweep.peak();
  verdict.figures = {{"busbw_gb_per_s", busbw}};
  const std::optional<CollectiveLimit> limit = expected_bandwidth(run, sweep.benchmark, sweep.params);
  if (!limit) {
    verdict.evidence = "Not held against the links: " + why_unjudged(run, sweep) + ".";
    return std::nullopt;
  }
  const double share = busbw / limit->expected_busbw;
  verdict.figures.set_all({{"expected_busbw_gb_per_s", limit->expected_busbw},
                           {"share_of_expected", share},
                           {"limiting_link", limit->link},
                           {"links_assumed", limit->is_assumed}});
  const std::string wire = describe_wire(sweep, *limit, verdict.figures);
  std::string remark;
  verdict.grade = share >= normal_share ? Grade::pass : grade_shortfall(run, sweep, *limit, remark);
  const double nvls = limit->summed_busbw;
  if (sweep.benchmark == "all_reduce" && !limit->crosses_network && sweep.params.integer("ranks") == 8 &&
      share >= normal_share && busbw < 0.85 * nvls) {
    remark = fmt::format("With NVLS, sizes of 8 GiB and more reach about {:.0f}.", nvls);
  }
  verdict.evidence = trim(wire + " " + remark);
  const double highest = highest_possible(run, sweep, *limit);
  const bool is_impossible = busbw > clock_slack * highest;
  if (is_impossible) {
    verdict.grade = Grade::inconclusive;
    verdict.evidence =
        fmt::format("No algorithm gives more than {} on these links, so the GPU{} or the ranks are not what they seem.",
                    rate_text(highest), limit->crosses_network ? ", the network" : "");
  }
  if (verdict.grade == Grade::pass) return std::nullopt;
  const Severity severity = verdict.grade == Grade::fail   ? Severity::fail
                            : verdict.grade == Grade::warn ? Severity::warn
                                                           : Severity::info;
  if (severity == Severity::info && !is_impossible) return std::nullopt;
  return Finding{severity,
                 is_impossible ? "above_link_rate" : "low_bandwidth",
                 {},
                 fmt::format("{} peaks at {} GB/s busbw, {:.0f}% of the {} expected of {}{}. {}", sweep.name(),
                             rate_text(busbw), 100 * share, rate_text(limit->expected_busbw), limit->link,
                             limit->is_assumed ? " (assumed)" : "", verdict.evidence)};
}

std::optional<Finding> test_for_dips(const Run& run, const MeasuredSweep& sweep) {
  std::pair<std::int64_t, double> best{0, 0};
  std::vector<std::string> sizes;
  double deepest = 1;
  std::string worst;
  double last_share = 1;
  for (const auto& [bytes, busbw] : sweep.busbw) {
    if (busbw >= best.second) best = {bytes, busbw};
    last_share = busbw / best.second;
    if (bytes < smallest_dip_bytes || !(last_share < dip_share)) continue;
    sizes.push_back(size_text(bytes));
    if (last_share >= deepest) continue;
    deepest = last_share;
    worst = fmt::format("{} GB/s at {}, after {} at {}", rate_text(busbw), size_text(bytes), rate_text(best.second),
                        size_text(best.first));
  }
  if (sizes.empty() || sweep.params.integer("ranks") < 2) return std::nullopt;
  const bool recovers = !(last_share < dip_share);
  // CPUs slow down once the buffers outgrow their caches.
  if (!recovers && !times_links(run)) return std::nullopt;
  Severity severity = times_links(run) ? Severity::warn : Severity::info;
  if (last_share < collapse_share && sizes.size() > 1) severity = Severity::fail;
  return Finding{severity,
                 recovers ? "sweep_dip" : "sweep_decline",
                 {},
                 fmt::format("{} {} {}: busbw is {}. {}", sweep.name(),
                             recovers ? "dips at" : "slows as sizes grow, at", join_some(sizes, 4), worst,
                             recovers ? "NCCL may change its algorithm or protocol too early there: compare runs with "
                                        "NCCL_ALGO and NCCL_PROTO set."
                                      : "Look for lost packets, congestion, or data that goes through host memory.")};
}

std::optional<Finding> test_for_slow_cycles(const Run& run, const MeasuredSweep& sweep) {
  if (!times_links(run) || sweep.params.integer("ranks") < 2) return std::nullopt;
  BusbwBySize best;
  for (const auto& [cycle, sizes] : sweep.cycles) {
    for (const auto& [bytes, busbw] : sizes) best[bytes] = std::max(best[bytes], busbw);
  }
  std::vector<std::string> slow;
  SharedPeaks worst{1, 1};
  for (const auto& [cycle, sizes] : sweep.cycles) {
    const SharedPeaks peaks = shared_peaks(sizes, best);
    if (!(peaks.own < slow_cycle_share * peaks.other)) continue;
    slow.push_back(std::to_string(cycle));
    if (peaks.own / peaks.other < worst.own / worst.other) worst = peaks;
  }
  if (slow.empty()) return std::nullopt;
  return Finding{Severity::warn,
                 "slow_cycle",
                 {},
                 fmt::format("{} is slow in {} of {} cycles ({}), with a peak as low as {} GB/s busbw where the best "
                             "has {}. Look for other traffic, heat or a link that flaps.",
                             sweep.name(), slow.size(), sweep.cycles.size(), join_some(slow, 4), rate_text(worst.own),
                             rate_text(worst.other))};
}

std::optional<Finding> test_for_stragglers(const Run& run, const MeasuredSweep& sweep) {
  Votes late;
  Votes slow;
  std::size_t large = 0;
  for (const Result* result : sweep.results) {
    const Fields& metrics = result->metrics;
    const double usual_us = metrics.number("median_rank_us");
    const double launch_us = metrics.number("slowest_enqueue_us");
    const bool is_large = result->params.integer("bytes") >= smallest_dip_bytes;
    large += is_large ? 1 : 0;
    // A little lateness must not hide a rank that is much slower.
    const double excess_us = metrics.number("slowest_us") - usual_us;
    if (metrics.number("late_us") > std::max({0.2 * metrics.number("p50_us"), 0.5 * excess_us, 5.0})) {
      late.add(run, metrics.integer("late_rank"), metrics.number("late_us"));
    } else if (times_links(run) && launch_us > 0.8 * usual_us && launch_us > 3 * metrics.number("median_enqueue_us")) {
      // Its host launches calls no faster than they end, so every call waits for it.
      late.add(run, metrics.integer("slowest_enqueue_rank"), launch_us - metrics.number("median_enqueue_us"));
    } else if (is_large && !result->params.has("root") && metrics.number("slowest_us") > 1.15 * usual_us) {
      slow.add(run, metrics.integer("slowest_rank"), metrics.number("slowest_us") / usual_us - 1);
    }
  }
  const Severity severity = times_links(run) ? Severity::warn : Severity::info;
  const bool has_other_hosts = run.header.nodes > 1 && sweep.params.text("group") != "node";
  if (const auto it = late.winner(sweep.results.size(), has_other_hosts)) {
    return Finding{severity,
                   "late_rank",
                   {it->suspect},
                   fmt::format("{}: {} arrives late, by {:.0f} us a call in {} of {} results, and the others wait for "
                               "it. Look at its host's load and CPU binding, not at its links.",
                               sweep.name(), it->name, it->amount, it->results, sweep.results.size()),
                   "host"};
  }
  if (const auto it = slow.winner(large, has_other_hosts)) {
    return Finding{severity,
                   "slow_rank",
                   {it->suspect},
                   fmt::format("{}: {} transfers slowly. It starts with the others and takes {:.0f}% longer, in {} of "
                               "{} large results. Look at its links.",
                               sweep.name(), it->name, 100 * it->amount, it->results, large)};
  }
  return std::nullopt;
}

}  // namespace podbench
