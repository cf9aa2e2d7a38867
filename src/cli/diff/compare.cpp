#include "cli/diff/compare.hpp"

#include "cli/failure.hpp"
#include "cli/json.hpp"

namespace ddlrepl::cli::diff {
namespace {

std::string indented(const std::string& value) {
  return value.empty() ? "(none)" : core::join(core::split(value, "\n"), "\n" + std::string(16, ' '));
}

}  // namespace

std::string as_text(const std::vector<Difference>& differences) {
  constexpr const char* kVerdicts[] = {"only on the publisher", "only on the subscriber", "differs", "rows differ"};
  std::string out;
  for (const Difference& difference : differences) {
    out += difference.key.type + ' ' + difference.key.identity + ": " + kVerdicts[static_cast<int>(difference.kind)];
    for (const PropertyDifference& change : difference.changes) {
      out += "\n  " + change.property + "\n    publisher:  " + indented(change.publisher) +
             "\n    subscriber: " + indented(change.subscriber);
    }
    out += '\n';
  }
  return out + (differences.empty() ? "no differences" : counted(differences.size(), "difference")) + '\n';
}

std::string as_json(const std::vector<Difference>& differences) {
  constexpr const char* kKinds[] = {"missing", "extra", "changed", "rows"};
  std::string out = std::string("{\"equal\": ") + (differences.empty() ? "true" : "false") + ", \"differences\": [";
  for (const Difference& difference : differences) {
    out += out.back() == '[' ? "\n  {" : ",\n  {";
    append_json_member(out, "kind", kKinds[static_cast<int>(difference.kind)]);
    append_json_member(out, "type", difference.key.type);
    append_json_member(out, "identity", difference.key.identity);
    out += ", \"changes\": [";
    for (const PropertyDifference& change : difference.changes) {
      out += out.back() == '[' ? "{" : ", {";
      append_json_member(out, "property", change.property);
      append_json_member(out, "publisher", change.publisher);
      append_json_member(out, "subscriber", change.subscriber);
      out += '}';
    }
    out += "]}";
  }
  return out + (differences.empty() ? "]}\n" : "\n]}\n");
}

}  // namespace ddlrepl::cli::diff
