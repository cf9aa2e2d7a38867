#include "cli/failure.hpp"

#include <cstdio>

namespace ddlrepl::cli {

void fail(Problem problem) { throw Failure(std::vector<Problem>{std::move(problem)}); }

void say(const char* level, const std::string& text) {
  const std::string trimmed = text.substr(0, text.find_last_not_of('\n') + 1);
  if (!trimmed.empty()) std::fprintf(stderr, "ddlrepl: %s: %s\n", level, trimmed.c_str());
}

void say(const char* level, const Problem& problem) {
  say(level, problem.text);
  say("detail", problem.detail);
  say("hint", problem.hint);
}

void say_error(const std::exception& error) {
  const auto* failure = dynamic_cast<const Failure*>(&error);
  if (failure == nullptr) return say("error", error.what());
  for (const Problem& problem : failure->problems()) say("error", problem);
}

std::string counted(long long count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

}  // namespace ddlrepl::cli
