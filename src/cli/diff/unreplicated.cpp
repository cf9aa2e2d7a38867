#include "cli/diff/unreplicated.hpp"

#include "cli/unreplicated/large_objects.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::diff {

std::vector<Difference> compare_unreplicated(Connection& publisher, Connection& subscriber,
                                             const PublicationScope& scope, const IgnorePatterns& ignored) {
  const auto read = [&](Connection& connection) {
    core::Schema found = {.major = connection.major()};
    const auto add = [&](const char* type, const char* property, const std::map<std::string, std::string>& values) {
      for (const auto& [identity, value] : values) {
        if (!ignored.matches(type, identity, "", ""))
          found.objects[{.identity = identity, .type = type}].properties[property] = value;
      }
    };
    add("large object", "digest", list_large_objects(connection));
    add("user mapping", "digest", list_user_mappings(connection));
    add("setting", "value", list_settings(connection));
    for (const ResultRow& row :
         connection.query("SELECT format('%I.%I', schemaname, sequencename), quote_ident(schemaname), last_value FROM "
                          "pg_sequences WHERE schemaname <> 'sys'")) {
      if (scope.covers(row[1], row[0]) && !ignored.matches("sequence", row[0], row[1], ""))
        found.objects[{.identity = row[0], .type = "sequence position"}].properties["last value"] = row[2];
    }
    return found;
  };
  return compare(read(publisher), read(subscriber));
}

}  // namespace ddlrepl::cli::diff
