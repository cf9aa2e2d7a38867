// Child processes.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::clone {

// Runs a program to its end and returns what it printed. Fails if it does, and ends it on an interrupt.
std::string run_program(const Strings& command, const std::map<std::string, std::string>& environment = {});

}  // namespace ddlrepl::cli::clone
