#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli {
namespace {

constexpr const char* kPreload = "session_preload_libraries";

struct StoredSetting {
  std::string role;  // empty for all roles
  std::string name;
  std::string value;
};

// The items of a list such as `"$user", public`.
Strings split_list(const std::string& list) {
  Strings items(1);
  bool in_name = false;
  for (std::size_t i = 0; i < list.size(); i++) {
    if (list[i] == '"' && in_name && list[i + 1] == '"') {
      items.back() += list[i++];
    } else if (list[i] == '"') {
      in_name = !in_name;
    } else if (list[i] == ',' && !in_name) {
      items.emplace_back();
    } else if (list[i] != ' ' || in_name) {
      items.back() += list[i];
    }
  }
  return items;
}

// The list in the same form on every server, and without the library that ddlrepl adds to it.
std::string other_libraries(const std::string& list) {
  Strings others;
  for (const std::string& library : split_list(list)) {
    if (library != "ddlrepl") others.push_back(in_quotes(library));
  }
  return core::join(others, ", ");
}

struct StoredSettings {
  std::map<std::string, StoredSetting> by_label;
  bool preloads_ddlrepl = false;
};

// Of two values for one role, the later counts. `mappings` apply to the role, and to a value that names something.
StoredSettings read_settings(Connection& connection, const NameMappings& mappings, const std::string& condition,
                             const Strings& roles) {
  StoredSettings settings;
  for (const ResultRow& row : connection.query(R"(
         SELECT rolname, lower(split_part(entry, '=', 1)), substr(entry, strpos(entry, '=') + 1)
         FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase LEFT JOIN pg_roles r ON r.oid = setrole,
              unnest(setconfig) entry
         WHERE entry !~* '^babelfishpg_' AND )" + condition +
                                                   " ORDER BY rolname = ANY ($1) DESC, setdatabase, rolname",
                                               {array_of(roles)})) {
    StoredSetting setting = {.role = mappings.role(row[0]), .name = row[1], .value = row[2]};
    if (setting.name == "role") setting.value = mappings.role(setting.value);
    if (setting.name == "default_tablespace")
      setting.value = mappings.here(NameMappings::Kind::tablespace, setting.value);
    if (setting.role.empty() && setting.name == kPreload) {
      settings.preloads_ddlrepl = core::contains(split_list(setting.value), "ddlrepl");
      setting.value = other_libraries(setting.value);
      if (setting.value.empty()) continue;
    }
    settings.by_label[setting.name + (setting.role.empty() ? "" : " of role " + setting.role)] = setting;
  }
  return settings;
}

// A role that stands in for another is this server's own. So it gets even the other's general settings only here.
StoredSettings read_database_settings(Connection& connection, const NameMappings& mappings) {
  return read_settings(
      connection, mappings,
      R"(entry !~* '^ddlrepl\.' AND (datname = current_database() OR setdatabase = 0 AND rolname = ANY ($1)))",
      mappings.names(NameMappings::Kind::role).first);
}

// " SET name = value", for a value as pg_db_role_setting stores it.
std::string set_clause(Connection& target, const std::string& name, const std::string& value) {
  // For these settings the server takes each literal as one item of the list.
  const bool is_list = core::contains({"search_path", "temp_tablespaces", kPreload, "local_preload_libraries"}, name);
  Strings literals;
  for (const std::string& item : is_list ? split_list(value) : Strings{value}) literals.push_back(target.literal(item));
  return " SET " + target.identifier(name) + " = " + core::join(literals, ", ");
}

// Only the role of a follower is no superuser, and its server is 15 or later.
bool may_set(Connection& target, const std::string& name, std::vector<Problem>& warnings) {
  if (target.setting("is_superuser") == "on" || name == "role" ||
      target.holds("has_parameter_privilege($1, 'SET') OR EXISTS (SELECT FROM pg_settings WHERE lower(name) = $1 AND "
                   "context = 'user')",
                   {name}))
    return true;
  warnings.push_back({.text = "left setting " + name + " as it is, because the role in --to may not change it",
                      .hint = "Give it the publisher's value in the service's own way."});
  return false;
}

// `database` is ready for SQL, and empty for settings that hold in all databases.
MirrorScript mirror(const StoredSettings& wanted, const StoredSettings& present, Connection& target,
                    const std::string& database) {
  MirrorScript script;
  const auto change = [&](const std::string& label, const StoredSetting& setting, std::optional<std::string> value) {
    if (setting.name == kPreload && value) {
      // A library that the target lacks must fail here, and not in every session that connects.
      for (const std::string& library : split_list(*value)) {
        if (!library.empty()) script.sql += "LOAD " + target.literal(library) + ";";
      }
    }
    if (setting.name == kPreload && setting.role.empty() && present.preloads_ddlrepl)
      value = value ? *value + ", ddlrepl" : "ddlrepl";
    const std::string alter = setting.role.empty() ? "ALTER DATABASE " + database
                                                   : "ALTER ROLE " + target.identifier(setting.role) +
                                                         (database.empty() ? "" : " IN DATABASE " + database);
    script.add(
        "setting", label,
        alter + (value ? set_clause(target, setting.name, *value) : " RESET " + target.identifier(setting.name)));
  };
  for (const auto& [label, setting] : present.by_label) {
    if (!wanted.by_label.contains(label) && may_set(target, setting.name, script.warnings))
      change(label, setting, std::nullopt);
  }
  for (const auto& [label, setting] : wanted.by_label) {
    if (present.by_label.contains(label) && present.by_label.at(label).value == setting.value) continue;
    if (has_setting(target, setting.name, script.warnings) && may_set(target, setting.name, script.warnings))
      change(label, setting, setting.value);
  }
  return script;
}

struct UserMapping {
  std::string server;
  std::string target;   // "FOR role SERVER server", ready for SQL
  std::string options;  // likewise
  std::string digest;   // of the options
};

// By their names for messages. A role's own mapping goes before those of the roles that it stands in for.
std::map<std::string, UserMapping> read_user_mappings(Connection& connection, const NameMappings& mappings) {
  std::map<std::string, UserMapping> found;
  for (const ResultRow& row : connection.query(R"(
         SELECT format('%s on server %I', who, srvname), srvname, format('FOR %s SERVER %I', who, srvname),
                ' OPTIONS (' || options || ')', left(encode(sha256(convert_to(coalesce(options, ''), 'UTF8')), 'hex'), 16)
         FROM pg_user_mappings,
              coalesce(quote_ident()" + mappings.role_expression(connection, "nullif(umuser, 0)") +
                                               R"(), 'PUBLIC') who,
              LATERAL (SELECT string_agg(format('%I %L', option_name, option_value), ', ' ORDER BY option_name COLLATE "C")
                       FROM pg_options_to_table(umoptions)) o (options)
         ORDER BY who <> umuser::regrole::text, umuser)")) {
    found.emplace(row[0], UserMapping{.server = row[1], .target = row[2], .options = row[3], .digest = row[4]});
  }
  return found;
}

}  // namespace

std::map<std::string, std::string> list_settings(Connection& connection, const NameMappings& mappings) {
  std::map<std::string, std::string> values;
  for (const auto& [label, setting] : read_database_settings(connection, mappings).by_label)
    values[label] = setting.value;
  return values;
}

std::map<std::string, std::string> list_user_mappings(Connection& connection, const NameMappings& mappings) {
  std::map<std::string, std::string> digests;
  for (const auto& [label, mapping] : read_user_mappings(connection, mappings)) digests[label] = mapping.digest;
  return digests;
}

MirrorScript mirror_settings(Connection& source, Connection& target, const NameMappings& mappings) {
  return mirror(read_database_settings(source, mappings), read_database_settings(target, {}), target,
                target.identifier(target.value("SELECT current_database()")));
}

MirrorScript mirror_role_settings(Connection& source, Connection& target, const NameMappings& mappings,
                                  const Strings& roles) {
  const std::string condition = "setdatabase = 0 AND rolname = ANY ($1)";
  return mirror(read_settings(source, mappings, condition, roles), read_settings(target, {}, condition, roles), target,
                "");
}

MirrorScript mirror_user_mappings(Connection& source, Connection& target, const NameMappings& mappings) {
  const std::map<std::string, UserMapping> wanted = read_user_mappings(source, mappings);
  const std::map<std::string, UserMapping> present = read_user_mappings(target, {});
  const Strings servers = source.column("SELECT srvname FROM pg_foreign_server");
  MirrorScript script;
  for (const auto& [label, mapping] : present) {
    if (!wanted.contains(label) && core::contains(servers, mapping.server))
      script.add("user mapping", label, "DROP USER MAPPING " + mapping.target);
  }
  for (const auto& [label, mapping] : wanted) {
    if (present.contains(label) && present.at(label).options == mapping.options) continue;
    script.add(
        "user mapping", label,
        "DROP USER MAPPING IF EXISTS " + mapping.target + "; CREATE USER MAPPING " + mapping.target + mapping.options);
  }
  return script;
}

bool has_setting(Connection& target, const std::string& name, std::vector<Problem>& warnings) {
  if (name.find('.') != std::string::npos || target.holds("current_setting($1, true) IS NOT NULL", {name})) return true;
  warnings.push_back(
      {.text = "left out setting " + name + ", which PostgreSQL " + std::to_string(target.major()) + " does not have"});
  return false;
}

}  // namespace ddlrepl::cli
