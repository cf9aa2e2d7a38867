#include "cli/findings.hpp"

namespace ddlrepl::cli {

// The catalog functions raise an internal error on an object that is dropped while they run, so that is tried again.
void Findings::examine(const std::string& topic, const std::function<void()>& checks) {
  constexpr int kAttempts = 20;
  topic_ = topic;
  const std::size_t before = findings_.size();
  for (int attempt = 1;; attempt++) {
    try {
      return checks();
    } catch (const CommandFailure& failure) {
      if (attempt == kAttempts || !core::contains({"XX000", "42P01", "3F000"}, failure.first().sqlstate)) {
        return add(Severity::error, failure.first());
      }
      findings_.resize(before);
    }
  }
}

void Findings::add(Severity severity, Problem problem) {
  findings_.push_back({.severity = severity, .topic = topic_, .problem = std::move(problem)});
}

bool Findings::require(bool condition, const std::string& text, const std::string& hint) {
  if (!condition) add(Severity::error, {.text = text, .hint = hint});
  return condition;
}

void Findings::advise(bool condition, const std::string& text, const std::string& hint) {
  if (!condition) add(Severity::warning, {.text = text, .hint = hint});
}

void Findings::enforce() const {
  std::vector<Problem> errors;
  for (const Finding& finding : findings_) {
    finding.severity == Severity::error ? errors.push_back(finding.problem) : print_message("warning", finding.problem);
  }
  if (!errors.empty()) throw CommandFailure(std::move(errors));
}

std::string some_of(const Strings& names) {
  constexpr std::size_t kShown = 3;
  if (names.size() <= kShown) return core::join(names, ", ");
  return core::join(Strings(names.begin(), names.begin() + kShown), ", ") + " and " +
         std::to_string(names.size() - kShown) + " more";
}

}  // namespace ddlrepl::cli
