#include "cli/follow/extensions.hpp"

#include "cli/follow/sql_words.hpp"

namespace ddlrepl::cli::follow {

void provide_schema(Session& target, const std::string& name) {
  if (name.empty() || !target.ask("SELECT FROM pg_namespace WHERE nspname = $1", {name}).empty()) return;
  target.queue("CREATE SCHEMA " + quoted_name(name) + " AUTHORIZATION pg_database_owner");
  target.queue("GRANT USAGE ON SCHEMA " + quoted_name(name) + " TO PUBLIC");
  target.queue("COMMENT ON SCHEMA " + quoted_name(name) + " IS 'standard public schema'");
}

void require_versions(Session& target, const core::ExtensionVersions& versions) {
  if (versions.server_major != target.major()) return;
  for (const auto& [name, version] : versions.by_name)
    if (const std::string here = target.value("SELECT extversion FROM pg_extension WHERE extname = $1", {name});
        here != version)
      stop({.text = "extension " + in_quotes(name) + " has version " + in_quotes(version) + " on the publisher, but " +
                    (here.empty() ? "none" : in_quotes(here)) + " here",
            .hint = "Override the event with a statement that names a version which this server has."});
}

}  // namespace ddlrepl::cli::follow
