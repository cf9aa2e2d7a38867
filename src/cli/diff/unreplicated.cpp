#include "cli/diff/unreplicated.hpp"

#include "cli/unreplicated/database.hpp"
#include "cli/unreplicated/large_objects.hpp"
#include "cli/unreplicated/roles.hpp"
#include "cli/unreplicated/sequences.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::diff {

namespace {

// pg_sequences keeps a lock on each sequence, so it serves only where ddlrepl cannot be asked.
std::map<std::string, StoredSequence> read_sequences(Connection& connection, bool can_ask_ddlrepl) {
  if (can_ask_ddlrepl) return list_sequences(connection);
  std::map<std::string, StoredSequence> sequences;
  for (const ResultRow& row :
       connection.query("SELECT format('%I.%I', schemaname, sequencename), quote_ident(schemaname), last_value FROM "
                        "pg_sequences WHERE schemaname <> 'sys'"))
    sequences[row[0]] = {.schema = row[1], .oid = "", .last_value = row[2], .is_called = "t"};
  return sequences;
}

// Values are not shown, since some are passwords.
void add_roles_and_database(Connection& publisher, Connection& subscriber, const NameMappings& mappings,
                            const IgnorePatterns& ignored, std::vector<Difference>& differences) {
  MirrorScript script = mirror_roles(publisher, subscriber, mappings);
  script.append(mirror_database(publisher, subscriber, mappings));
  for (const auto& [type, identity] : script.changed) {
    if (!ignored.matches(type, identity, "", ""))
      differences.push_back({.kind = Difference::Kind::changed, .key = {.identity = identity, .type = type}});
  }
}

}  // namespace

std::vector<Difference> compare_unreplicated(Connection& publisher, Connection& subscriber,
                                             const PublicationScope& scope, const IgnorePatterns& ignored) {
  const bool are_superusers = publisher.setting("is_superuser") == "on" && subscriber.setting("is_superuser") == "on";
  const bool can_ask_ddlrepl =
      are_superusers && has_ddlrepl_table(publisher, "slots") && has_ddlrepl_table(subscriber, "slots");
  const auto read = [&](Connection& connection, const NameMappings& mappings) {
    core::Schema found = {.major = connection.major()};
    const auto add = [&](const char* type, const char* property, const std::map<std::string, std::string>& values) {
      for (const auto& [identity, value] : values) {
        if (!ignored.matches(type, identity, "", ""))
          found.objects[{.identity = identity, .type = type}].properties[property] = value;
      }
    };
    add("large object", "digest",
        list_large_objects(connection, &connection == &publisher ? subscriber : publisher, mappings));
    add("user mapping", "digest", list_user_mappings(connection, mappings));
    add("setting", "value", list_settings(connection, mappings));
    for (const auto& [name, sequence] : read_sequences(connection, can_ask_ddlrepl)) {
      if (scope.covers(sequence.schema, name) && !ignored.matches("sequence", name, sequence.schema, ""))
        found.objects[{.identity = name, .type = "sequence position"}].properties["last value"] =
            sequence.is_called == "t" ? sequence.last_value : "";
    }
    return found;
  };
  NameMappings mappings;
  mappings.add_stored(subscriber);
  std::vector<Difference> differences = compare(read(publisher, mappings), read(subscriber, {}));
  if (are_superusers && scope.everything && !scope.is_translated)
    add_roles_and_database(publisher, subscriber, mappings, ignored, differences);
  return differences;
}

}  // namespace ddlrepl::cli::diff
