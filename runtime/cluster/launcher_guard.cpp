#include "runtime/cluster/launcher_guard.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <limits>

#include "runtime/core/child.hpp"
#include "runtime/core/orphans.hpp"
#include "runtime/core/signals.hpp"
#include "runtime/core/units.hpp"

namespace podbench {
namespace {

// The other ranks store the verdict and abort their communicators in this time.
constexpr double after_farewell_s = 4;
constexpr double after_signal_s = 11;
// Slurm signals the ranks itself, and they should name that signal.
constexpr double before_passing_on_s = 1;
constexpr double for_each_kill_s = 1;

class LauncherGuard {
 public:
  explicit LauncherGuard(const std::vector<std::string>& command)
      : name_(command[0]), launcher_(command, [this] {
          dup2(errors_.write_end.get(), STDERR_FILENO);
          prctl(PR_SET_PDEATHSIG, SIGTERM);
          // Ctrl-C reaches the whole process group, and mpirun would kill the ranks before they have had their say.
          block_signals({SIGINT, SIGHUP});
        }) {}

  ExitStatus run() {
    while (!launcher_.status() && monotonic_seconds() < deadline_s_) {
      relay(50);
      heed_signal();
    }
    const std::optional<int> status = launcher_.status();
    if (!status) end_launcher();
    // mpirun does not wait for the ranks that it kills.
    if (status != 0) orphans_.await(for_each_kill_s, /*kills=*/!status);
    while (relay(0)) continue;
    if (!status) throw RunError("{} still waited for a node or a rank that does not answer, and was ended.", name_);
    if (is_over_ || (*status != 0 && stop_signal() != 0)) return ExitStatus::could_not_finish;
    return static_cast<ExitStatus>(std::min(*status, static_cast<int>(ExitStatus::could_not_finish)));
  }

 private:
  /// Whether anything came.
  bool relay(int wait_ms) {
    pollfd waiting{errors_.read_end.get(), POLLIN, 0};
    if (poll(&waiting, 1, wait_ms) <= 0) return false;
    std::string text;
    read_some(errors_.read_end, text);
    std::fwrite(text.data(), 1, text.size(), stderr);
    recent_ = recent_.substr(recent_.size() - std::min(recent_.size(), ranks_farewell.size())) + text;
    if (!is_over_ && recent_.find(ranks_farewell) != std::string::npos) {
      is_over_ = true;
      deadline_s_ = std::min(deadline_s_, monotonic_seconds() + after_farewell_s);
    }
    return true;
  }

  void heed_signal() {
    if (stop_signal() == 0 || is_over_ || has_passed_on_) return;
    signalled_s_ = std::min(signalled_s_, monotonic_seconds());
    deadline_s_ = signalled_s_ + after_signal_s;
    if (monotonic_seconds() < signalled_s_ + before_passing_on_s) return;
    // Launchers pass this one on, where SIGTERM would have them kill the ranks.
    launcher_.signal(SIGUSR1);
    has_passed_on_ = true;
  }

  void end_launcher() {
    for (const int signal : {SIGTERM, SIGKILL}) {
      launcher_.signal(signal);
      const double deadline = monotonic_seconds() + for_each_kill_s;
      while (!launcher_.status() && monotonic_seconds() < deadline) relay(10);
    }
  }

  std::string name_;
  Orphans orphans_;
  Pipe errors_;
  Child launcher_;
  std::string recent_;
  bool is_over_ = false;
  bool has_passed_on_ = false;
  double signalled_s_ = std::numeric_limits<double>::infinity();
  double deadline_s_ = std::numeric_limits<double>::infinity();
};

}  // namespace

ExitStatus guard_launcher(const std::vector<std::string>& command) {
  catch_stop_signals();
  return LauncherGuard(command).run();
}

}  // namespace podbench
