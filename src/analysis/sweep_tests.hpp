#pragma once

// The tests of one group's sweep of one collective.

#include <cmath>
#include <map>
#include <optional>
#include <vector>

#include "runtime/core/run.hpp"

namespace podbench {

using BusbwBySize = std::map<std::int64_t, double>;

struct SharedPeaks {
  double own = NAN;
  double other = NAN;
};

/// Each curve's peak over the large sizes that both have. Below those, times are mostly latency, and scatter too widely
/// to hold against another's.
SharedPeaks shared_peaks(const BusbwBySize& own, const BusbwBySize& other);

struct MeasuredSweep {
  std::string benchmark;
  Fields params;  ///< Without the size and the placement.
  std::vector<const Result*> results;
  /// Busbw by cycle, from 1, and by size: the better of the placements, since a hiccup seldom hits both.
  std::map<std::int64_t, BusbwBySize> cycles;
  BusbwBySize busbw;  ///< By size: the median of the cycles.

  [[nodiscard]] double peak() const;
  [[nodiscard]] std::int64_t largest_bytes() const { return busbw.rbegin()->first; }
  /// "all_reduce fp32 sum, 16 ranks".
  [[nodiscard]] std::string name() const;
};

/// Whether the times are those of real links, and not of CPUs or of turns on one GPU.
inline bool times_links(const Run& run) { return run.header.backend == "cuda" && !run.header.shared_gpu; }

/// Sets the verdict's grade, figures and evidence.
std::optional<Finding> test_against_links(const Run& run, const MeasuredSweep& sweep, SweepVerdict& verdict);

/// Sizes that are slower than smaller ones.
std::optional<Finding> test_for_dips(const Run& run, const MeasuredSweep& sweep);

/// Cycles of a repeated sweep that are slower than the best.
std::optional<Finding> test_for_slow_cycles(const Run& run, const MeasuredSweep& sweep);

/// A rank that keeps the others waiting, or that starts with them and ends after them.
std::optional<Finding> test_for_stragglers(const Run& run, const MeasuredSweep& sweep);

}  // namespace podbench
