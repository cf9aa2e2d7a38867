#include "cli/unreplicated/settings.hpp"

#include <algorithm>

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

// The list in the same form on every server, and without the library that ddlrepl.publish adds to it.
std::string other_libraries(const std::string& list) {
  Strings others;
  for (const std::string& library : split_list(list)) {
    if (library != "ddlrepl") others.push_back(in_quotes(library));
  }
  return core::join(others, ", ");
}

struct DatabaseSettings {
  std::map<std::string, StoredSetting> by_label;
  bool preloads_ddlrepl = false;
};

DatabaseSettings read_settings(Connection& connection) {
  DatabaseSettings settings;
  for (const ResultRow& row : connection.query(R"(
         SELECT rolname, lower(split_part(entry, '=', 1)), substr(entry, strpos(entry, '=') + 1)
         FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase LEFT JOIN pg_roles r ON r.oid = setrole,
              unnest(setconfig) entry
         WHERE datname = current_database() AND entry !~* '^(ddlrepl\.|babelfishpg_)')")) {
    StoredSetting setting = {.role = row[0], .name = row[1], .value = row[2]};
    if (setting.role.empty() && setting.name == kPreload) {
      settings.preloads_ddlrepl = core::contains(split_list(setting.value), "ddlrepl");
      setting.value = other_libraries(setting.value);
      if (setting.value.empty()) continue;
    }
    settings.by_label[setting.name + (setting.role.empty() ? "" : " of role " + setting.role)] = setting;
  }
  return settings;
}

// A name for messages, a digest of the options, the server, and the statements that create and drop the mapping.
std::vector<ResultRow> read_user_mappings(Connection& connection) {
  return connection.query(R"(
    SELECT format('%s on server %I', who, srvname),
           left(encode(sha256(convert_to(coalesce(options, ''), 'UTF8')), 'hex'), 16), srvname,
           format('CREATE USER MAPPING FOR %s SERVER %I%s;', who, srvname, ' OPTIONS (' || options || ')'),
           format('DROP USER MAPPING FOR %s SERVER %I;', who, srvname)
    FROM pg_user_mapping JOIN pg_foreign_server s ON s.oid = umserver,
         coalesce(nullif(umuser, 0)::regrole::text, 'PUBLIC') who,
         LATERAL (SELECT string_agg(format('%I %L', option_name, option_value), ', ' ORDER BY option_name COLLATE "C")
                  FROM pg_options_to_table(umoptions)) o (options))");
}

}  // namespace

std::map<std::string, std::string> list_settings(Connection& connection) {
  std::map<std::string, std::string> values;
  for (const auto& [label, setting] : read_settings(connection).by_label) values[label] = setting.value;
  return values;
}

std::map<std::string, std::string> list_user_mappings(Connection& connection) {
  std::map<std::string, std::string> digests;
  for (const ResultRow& mapping : read_user_mappings(connection)) digests[mapping[0]] = mapping[1];
  return digests;
}

MirrorScript mirror_settings(Connection& source, Connection& target) {
  const DatabaseSettings wanted = read_settings(source);
  const DatabaseSettings present = read_settings(target);
  const std::string database = target.identifier(target.value("SELECT current_database()"));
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
    script.sql +=
        (setting.role.empty() ? "ALTER DATABASE " : "ALTER ROLE " + target.identifier(setting.role) + " IN DATABASE ") +
        database + (value ? set_clause(target, setting.name, *value) : " RESET " + target.identifier(setting.name)) +
        ";";
    script.changed.push_back(label);
  };
  for (const auto& [label, setting] : present.by_label) {
    if (!wanted.by_label.contains(label)) change(label, setting, std::nullopt);
  }
  for (const auto& [label, setting] : wanted.by_label) {
    if (present.by_label.contains(label) && present.by_label.at(label).value == setting.value) continue;
    if (has_setting(target, setting.name, script.warnings)) change(label, setting, setting.value);
  }
  return script;
}

MirrorScript mirror_user_mappings(Connection& source, Connection& target) {
  const std::vector<ResultRow> wanted = read_user_mappings(source);
  const std::vector<ResultRow> present = read_user_mappings(target);
  const Strings servers = source.column("SELECT srvname FROM pg_foreign_server");
  const auto has = [](const std::vector<ResultRow>& mappings, const ResultRow& mapping) {
    return std::find(mappings.begin(), mappings.end(), mapping) != mappings.end();
  };
  MirrorScript script;
  for (const ResultRow& mapping : present) {
    if (has(wanted, mapping) || !core::contains(servers, mapping[2])) continue;
    script.sql += mapping[4];
    script.changed.push_back(mapping[0]);
  }
  for (const ResultRow& mapping : wanted) {
    if (has(present, mapping)) continue;
    script.sql += mapping[3];
    core::add_all(script.changed, {mapping[0]});
  }
  return script;
}

std::string set_clause(Connection& target, const std::string& name, const std::string& value) {
  // For these settings the server takes each literal as one item of the list.
  const bool is_list = core::contains({"search_path", "temp_tablespaces", kPreload, "local_preload_libraries"}, name);
  Strings literals;
  for (const std::string& item : is_list ? split_list(value) : Strings{value}) literals.push_back(target.literal(item));
  return " SET " + target.identifier(name) + " = " + core::join(literals, ", ");
}

bool has_setting(Connection& target, const std::string& name, std::vector<Problem>& warnings) {
  if (name.find('.') != std::string::npos || target.holds("current_setting($1, true) IS NOT NULL", {name})) return true;
  warnings.push_back(
      {.text = "left out setting " + name + ", which PostgreSQL " + std::to_string(target.major()) + " does not have"});
  return false;
}

}  // namespace ddlrepl::cli
