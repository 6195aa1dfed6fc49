#pragma once

// A bare start: podbench runs mpirun, passes signals on to the ranks, and gives the exit status that they reached.

#include <string>
#include <vector>

#include "runtime/cluster/launch.hpp"
#include "runtime/core/error.hpp"

namespace podbench {

/// Runs `ranks` copies of this program on this machine, and returns when none is left.
ExitStatus supervise_ranks(int ranks, const std::vector<std::string>& arguments);

/// In a rank that supervise_ranks() started, undoes what it did to get the arguments past mpirun.
std::vector<std::string> restore_arguments(std::vector<std::string> arguments);

/// Tells the supervisor, if there is one, where to send signals, and makes this rank die with its launcher.
void greet_supervisor(const Launch& launch);

/// Tells the supervisor how the job ended, once that has been printed. False if there is none.
bool tell_supervisor(ExitStatus status);

/// Whether this rank comes from a bare start.
bool is_supervised();

}  // namespace podbench
