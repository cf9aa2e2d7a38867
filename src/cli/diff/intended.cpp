#include "cli/diff/intended.hpp"

#include <algorithm>

namespace ddlrepl::cli::diff {
namespace {

using Kind = Difference::Kind;

std::string unqualified(const std::string& name) { return name.empty() ? "" : core::own_name({.identity = name}); }

// Whether a statement such as DROP VIEW, whose `noun` is VIEW, is about objects of this type.
bool is_about(const std::string& noun, const std::string& type) {
  static const std::map<std::string, core::Strings> kOtherTypes = {{"DOMAIN", {"type", "domain constraint"}},
                                                                   {"ROUTINE", {"function", "procedure", "aggregate"}},
                                                                   {"STATISTICS", {"statistics object"}},
                                                                   {"DEFAULT PRIVILEGES", {"default acl"}},
                                                                   {"FOREIGN DATA WRAPPER", {"foreign-data wrapper"}}};
  const auto others = kOtherTypes.find(noun);
  return noun == core::normal_words(type) || (others != kOtherTypes.end() && core::contains(others->second, type));
}

// Whether skipping a statement with this tag can leave the object missing or extra, or with another `property`.
bool can_cause(const std::string& tag, const Difference& difference, const std::string& property) {
  if (tag.empty()) return true;
  if (tag == "GRANT" || tag == "REVOKE" || (tag == "ALTER DEFAULT PRIVILEGES" && property == "privileges"))
    return property == "privileges";
  if (tag == "COMMENT") return property == "comment";
  if (tag == "REASSIGN OWNED") return property == "owner" || property == "privileges";
  const std::string noun = tag.substr(tag.find(' ') + 1);
  const std::string& type = difference.key.type;
  const bool is_part = noun == "TABLE" && (type == "column" || type == "table constraint");
  if (tag.starts_with("ALTER "))
    return is_part || (is_about(noun, type) && (difference.kind == Kind::changed || type == "default acl"));
  if (tag.starts_with("DROP ")) return difference.kind == Kind::extra && (is_about(noun, type) || noun == "SCHEMA");
  // What a skipped CREATE would have made is on record. This is for CREATE OR REPLACE.
  return tag.starts_with("CREATE ") && is_about(noun, type) &&
         core::contains({"definition", "query", "source"}, property);
}

}  // namespace

void IntendedDifferences::remove_from(std::vector<Difference>& differences, const core::Schema& publisher,
                                      const core::Schema& subscriber) const {
  const auto was_skipped = [&](const std::string& type, const std::string& identity) {
    return std::ranges::count(skipped_objects, core::ObjectName{.identity = identity, .type = type}) > 0;
  };
  std::vector<Difference> kept;
  for (Difference& difference : differences) {
    const core::SchemaObject& found =
        (difference.kind == Kind::extra ? subscriber : publisher).objects.at(difference.key);
    const core::Object object{
        .identity = difference.key.identity, .schema = unqualified(found.schema), .table = unqualified(found.relation)};
    const bool schema_is_gone = !publisher.objects.contains({.identity = found.schema, .type = "schema"});
    const auto is_intended = [&](const PropertyDifference& change) {
      return std::ranges::any_of(skipping_rules, [&](const core::Rule& rule) {
        return (!rule.object || rule.object->matches(object)) &&
               (rule.command_tag != "DROP SCHEMA" || schema_is_gone) &&
               can_cause(rule.command_tag, difference, change.property);
      });
    };
    if (difference.kind == Kind::missing &&
        (was_skipped(difference.key.type, difference.key.identity) || was_skipped("schema", found.schema)))
      continue;
    std::erase_if(difference.changes, is_intended);
    if (difference.kind == Kind::changed ? !difference.changes.empty() : !is_intended({}))
      kept.push_back(std::move(difference));
  }
  differences = std::move(kept);
}

}  // namespace ddlrepl::cli::diff
