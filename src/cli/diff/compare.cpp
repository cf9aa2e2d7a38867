#include "cli/diff/compare.hpp"

#include "cli/failure.hpp"
#include "cli/json.hpp"

namespace ddlrepl::core::json {

auto labels(As<Difference::Kind>) { return std::array{"missing", "extra", "changed", "rows"}; }

void fields(Writer& v, PropertyDifference& change) {
  v.required("property", change.property);
  v.required("publisher", change.publisher);
  v.required("subscriber", change.subscriber);
}

void fields(Writer& v, cli::diff::ReportedDifference& reported) {
  const Difference& difference = reported.difference;
  v("database", reported.database);
  v.required("kind", difference.kind);
  v.required("type", difference.key.type);
  v.required("identity", difference.key.identity);
  v.required("changes", difference.changes);
}

}  // namespace ddlrepl::core::json

namespace ddlrepl::cli::diff {
namespace {

std::string indented(const std::string& value) {
  return value.empty() ? "(none)" : core::join(core::split(value, "\n"), "\n" + std::string(16, ' '));
}

}  // namespace

std::string as_text(const std::vector<Difference>& differences) {
  std::vector<ReportedDifference> reported;
  reported.reserve(differences.size());
  for (const Difference& difference : differences) reported.push_back({.database = "", .difference = difference});
  return as_text(reported);
}

std::string as_text(const std::vector<ReportedDifference>& differences) {
  constexpr const char* kVerdicts[] = {"only on the publisher", "only on the subscriber", "differs", "rows differ"};
  std::string out;
  for (const auto& [database, difference] : differences) {
    if (!database.empty()) out += "database " + in_quotes(database) + ": ";
    out += difference.key.type + ' ' + difference.key.identity + ": " + kVerdicts[static_cast<int>(difference.kind)];
    for (const PropertyDifference& change : difference.changes) {
      out += "\n  " + change.property + "\n    publisher:  " + indented(change.publisher) +
             "\n    subscriber: " + indented(change.subscriber);
    }
    out += '\n';
  }
  return out + (differences.empty() ? "no differences" : counted(differences.size(), "difference")) + '\n';
}

std::string as_json(const std::vector<ReportedDifference>& differences) {
  return json_report("equal", "differences", differences);
}

}  // namespace ddlrepl::cli::diff
