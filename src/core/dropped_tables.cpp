#include "core/dropped_tables.hpp"

namespace ddlrepl::core {
namespace {

// An identity has its names quoted where SQL needs that.
std::optional<QualifiedName> table_labelled(const std::string& label) {
  constexpr std::string_view kType = "table ";
  if (!label.starts_with(kType)) return std::nullopt;
  Strings names(1);
  bool in_quotes = false;
  for (std::size_t i = kType.size(); i < label.size(); i++) {
    if (label[i] == '"') {
      if (!in_quotes && label[i - 1] == '"') names.back() += '"';
      in_quotes = !in_quotes;
    } else if (label[i] == ' ' && !in_quotes) {
      return std::nullopt;  // a type such as "table column"
    } else if (label[i] == '.' && !in_quotes) {
      names.emplace_back();
    } else {
      names.back() += label[i];
    }
  }
  return names.size() == 2 ? std::optional(QualifiedName{names[0], names[1]}) : std::nullopt;
}

}  // namespace

std::vector<QualifiedName> dropped_tables(const Context& context) {
  std::vector<QualifiedName> tables;
  for (const Object& object : context.objects())
    if (object.action == Action::dropped && object.type == "table") tables.push_back({object.schema, object.table});
  const auto* change = context.as<SchemaChange>();
  if (change == nullptr || !change->outcome) return tables;
  for (const std::string& label : change->outcome->dropped)
    if (const auto table = table_labelled(label)) tables.push_back(*table);
  return tables;
}

}  // namespace ddlrepl::core
