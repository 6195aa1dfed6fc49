#include "runtime/core/orphans.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "runtime/core/child.hpp"
#include "runtime/core/files.hpp"
#include "runtime/core/units.hpp"

namespace podbench {
namespace {

/// But for srun, which leaves a process that hands the step and the allocation back.
std::set<int> own_children() {
  // Mostly there is none, and a large host has thousands of processes to read.
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return {};
  std::set<int> found;
  std::error_code absent;
  for (const auto& process : std::filesystem::directory_iterator("/proc", absent)) {
    const std::string status = process.path() / "status";
    if (read_system_field(status, "PPid") == std::to_string(getpid()) && read_system_field(status, "Name") != "srun")
      found.insert(std::stoi(process.path().filename()));
  }
  return found;
}

}  // namespace

Orphans::Orphans() : inherited_(own_children()) { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void Orphans::await(double limit_s, bool kills) const {
  const double deadline = monotonic_seconds() + limit_s;
  while (monotonic_seconds() < deadline) {
    std::set<int> orphans = own_children();
    for (const int pid : inherited_) orphans.erase(pid);
    if (orphans.empty()) return;
    if (kills) std::ranges::for_each(orphans, [](int pid) { kill(pid, SIGKILL); });
    sleep_seconds(0.01);
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  }
}

}  // namespace podbench
