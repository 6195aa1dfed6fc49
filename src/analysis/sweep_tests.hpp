#pragma once

// The tests of one group's sweep of one collective.

#include <map>
#include <optional>
#include <vector>

#include "runtime/core/run.hpp"

namespace podbench {

struct MeasuredSweep {
  std::string benchmark;
  Fields params;  ///< Without the size and the placement.
  std::vector<const Result*> results;
  /// Busbw by cycle, from 1, and by size: the better of the placements, since a hiccup seldom hits both.
  std::map<std::int64_t, std::map<std::int64_t, double>> cycles;
  std::map<std::int64_t, double> busbw;  ///< By size: the median of the cycles.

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
