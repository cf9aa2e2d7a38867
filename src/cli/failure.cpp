#include "cli/failure.hpp"

#include <cstdio>
#include <cstring>

namespace ddlrepl::cli {
namespace {

thread_local const std::string* current_database = nullptr;

}  // namespace

void about_database(const std::string& database, const std::function<void()>& work) {
  if (database.empty() || current_database != nullptr) return work();
  current_database = &database;
  try {
    work();
  } catch (const CommandFailure& failure) {
    std::vector<Problem> problems = failure.problems();
    for (Problem& problem : problems) problem.text = with_database(problem.text);
    current_database = nullptr;
    throw CommandFailure(std::move(problems));
  } catch (...) {
    current_database = nullptr;
    throw;
  }
  current_database = nullptr;
}

std::string with_database(const std::string& text) {
  return current_database == nullptr ? text : "database " + in_quotes(*current_database) + ": " + text;
}

void fail(Problem problem) { throw CommandFailure(std::vector<Problem>{std::move(problem)}); }

void print_message(const char* level, const std::string& text) {
  const std::string trimmed = text.substr(0, text.find_last_not_of('\n') + 1);
  if (trimmed.empty()) return;
  const bool is_primary = std::strcmp(level, "warning") == 0 || std::strcmp(level, "error") == 0;
  std::fprintf(stderr, "ddlrepl: %s: %s\n", level, (is_primary ? with_database(trimmed) : trimmed).c_str());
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
