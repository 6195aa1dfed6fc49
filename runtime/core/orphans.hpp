#pragma once

#include <set>

namespace podbench {

/// Adopts what a launcher leaves behind, such as a dying rank or an ssh that waits for a node. Make it before the
/// launcher starts: older children, such as the tee of "2> >(tee log)", are not orphans.
class Orphans {
 public:
  Orphans();

  /// Waits until they are gone, for `limit_s` at most. Call it when the launcher has ended.
  void await(double limit_s, bool kills) const;

 private:
  std::set<int> inherited_;
};

}  // namespace podbench
