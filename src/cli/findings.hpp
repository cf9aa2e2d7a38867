// What the checks of check, clone and switchover have found.
#pragma once

#include <functional>

#include "cli/failure.hpp"
#include "cli/options.hpp"

namespace ddlrepl::cli {

// An error would make clone or switchover fail. A warning is about something that will not follow, or will be slow.
enum class Severity { error, warning };
inline const char* to_string(Severity severity) { return severity == Severity::error ? "error" : "warning"; }

struct Finding {
  Severity severity;
  std::string topic;
  Problem problem;
  std::string database{};  // with --all-databases
};

// Its form under --json.
template <class V>
void fields(V& v, Finding& finding) {
  v("database", finding.database);
  v.required("severity", to_string(finding.severity));
  v.required("topic", finding.topic);
  v.required("message", finding.problem.text);
  v.required("detail", finding.problem.detail);
  v.required("hint", finding.problem.hint);
}

class Findings {
 public:
  // Runs the checks of one topic. If they fail, the failure is a finding too, so that the other topics are still
  // checked.
  void examine(const std::string& topic, const std::function<void()>& checks);

  void add(Severity severity, Problem problem);
  bool require(bool condition, const std::string& text, const std::string& hint);  // Returns the condition.
  void advise(bool condition, const std::string& text, const std::string& hint);

  const std::vector<Finding>& all() const { return findings_; }

  // Prints the warnings, and fails with all the errors if there are any.
  void enforce() const;

 private:
  std::string topic_;
  std::vector<Finding> findings_;
};

// "a, b, c and 4 more"
std::string some_of(const Strings& names);

}  // namespace ddlrepl::cli
