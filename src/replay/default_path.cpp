#include "replay/default_path.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::replay {
namespace {

const char* const kOrdinaryPath = R"(
SELECT coalesce(
  (SELECT substr(entry, length('search_path=') + 1) FROM pg_db_role_setting, unnest(setconfig) AS entry
   WHERE setrole = 0 AND setdatabase IN (0, $1::oid) AND entry LIKE 'search\_path=%' ORDER BY setdatabase DESC LIMIT 1),
  (SELECT setting FROM pg_file_settings WHERE name = 'search_path' ORDER BY seqno DESC LIMIT 1),
  (SELECT boot_val FROM pg_settings WHERE name = 'search_path')))";

void set_default(const char* path) { SetConfigOption("search_path", path, PGC_SUSET, PGC_S_OVERRIDE); }

}  // namespace

OrdinaryDefaultPath::OrdinaryDefaultPath() {
  const pg::Role superuser(BOOTSTRAP_SUPERUSERID);
  const std::string path = pg::query_column(kOrdinaryPath, {std::to_string(MyDatabaseId)}).at(0);
  PG(set_default(path.c_str()));
}

OrdinaryDefaultPath::~OrdinaryDefaultPath() { set_default(""); }

}  // namespace ddlrepl::replay
