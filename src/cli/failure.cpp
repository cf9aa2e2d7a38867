#include "cli/failure.hpp"

#include <cstdio>

namespace ddlrepl::cli {

void fail(Problem problem) { throw CommandFailure(std::vector<Problem>{std::move(problem)}); }

void print_message(const char* level, const std::string& text) {
  const std::string trimmed = text.substr(0, text.find_last_not_of('\n') + 1);
  if (!trimmed.empty()) std::fprintf(stderr, "ddlrepl: %s: %s\n", level, trimmed.c_str());
}

void print_message(const char* level, const Problem& problem) {
  print_message(level, problem.text);
  print_message("detail", problem.detail);
  print_message("hint", problem.hint);
}

void print_error(const std::exception& error) {
  const auto* failure = dynamic_cast<const CommandFailure*>(&error);
  if (failure == nullptr) return print_message("error", error.what());
  for (const Problem& problem : failure->problems()) print_message("error", problem);
}

std::string counted(long long count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace ddlrepl::cli
