#include "capture/preload.hpp"

#include "core/neighbours.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/fence_state.hpp"
#include "pg/compat_settings.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "utils/varlena.h"
}

namespace ddlrepl::capture {
namespace {

bool shared_preloaded = false;
bool standbys_have_library = false;

const std::string kEntries =
    "SELECT setrole, setdatabase, substr(entry, length('session_preload_libraries=') + 1) AS list "
    "FROM pg_db_role_setting, unnest(setconfig) AS entry WHERE entry LIKE 'session\\_preload\\_libraries=%'";

core::Strings split(const std::string& list) {
  List* names = NIL;
  PG(SplitDirectoriesString(pstrdup(list.c_str()), ',', &names));
  core::Strings result;
  for (const char* name : pg::items<char>(names))
    if (*name != '\0') result.emplace_back(name);
  return result;
}

bool is_ours(const std::string& library) {
  const std::string file = library.substr(library.rfind('/') + 1);
  return file.substr(0, file.find('.')) == "ddlrepl";
}

std::optional<core::Strings> entry_for(Oid database) {
  const auto rows = pg::query(kEntries + " AND setrole = 0 AND setdatabase = $1::oid", {std::to_string(database)});
  return rows.empty() ? std::nullopt : std::optional(split(rows[0][2]));
}

// The list that is in force when this database has no entry.
core::Strings server_list() {
  if (const auto all_roles = entry_for(InvalidOid)) return *all_roles;
  return split(pg::query_column(
                   "SELECT CASE WHEN source IN ('default', 'configuration file', 'command line') THEN reset_val ELSE "
                   "(SELECT setting FROM pg_file_settings f WHERE f.name = s.name ORDER BY seqno DESC LIMIT 1) END "
                   "FROM pg_settings s WHERE name = 'session_preload_libraries'")
                   .at(0));
}

void set_entry(const core::Strings& libraries) {
  const std::string alter = "ALTER DATABASE " + pg::identifier(PG(get_database_name(MyDatabaseId)));
  core::Strings quoted;
  for (const std::string& library : libraries) quoted.push_back(pg::literal(library));
  // An empty list cannot be written in SET: it would name one library with an empty name.
  pg::query(libraries.empty() || libraries == server_list()
                ? alter + " RESET session_preload_libraries"
                : alter + " SET session_preload_libraries = " + core::join(quoted, ", "));
}

void require_library_on_standbys() {
  const core::Strings standbys = standbys_have_library ? core::Strings() : pg::query_column(core::kStandbys);
  if (standbys.empty()) return;
  pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            .text = "the server's standbys need ddlrepl's files: " + core::join(standbys, ", "),
            .hint = "Install ddlrepl on their machines, and confirm that with SET ddlrepl.standbys_have_library = on.",
            .detail = "Without shared_preload_libraries, each session of a published or fenced database loads the "
                      "library, also on a standby."});
}

}  // namespace

void define_preload_settings() {
  pg::compat::define_setting(DefineCustomBoolVariable, "ddlrepl.standbys_have_library",
                             "Confirms that ddlrepl is installed on this server's standbys.", nullptr,
                             &standbys_have_library, false, PGC_SUSET, 0, nullptr, nullptr, nullptr);
}

void note_shared_preload(bool preloaded) { shared_preloaded = preloaded; }

bool is_shared_preloaded() { return shared_preloaded; }

void add_to_preload_list() {
  core::Strings libraries = entry_for(MyDatabaseId).value_or(server_list());
  if (std::ranges::any_of(libraries, is_ours)) return;
  require_library_on_standbys();
  libraries.emplace_back("ddlrepl");
  set_entry(libraries);
}

void stop_preloading() {
  if (store::is_fenced()) return;  // The fence holds only for sessions that load the library.
  const pg::Role role(BOOTSTRAP_SUPERUSERID);
  auto libraries = entry_for(MyDatabaseId);
  if (!libraries || !core::contains(*libraries, "ddlrepl") || *libraries == server_list()) return;
  libraries->erase(std::remove(libraries->begin(), libraries->end(), "ddlrepl"), libraries->end());
  set_entry(*libraries);
}

}  // namespace ddlrepl::capture
