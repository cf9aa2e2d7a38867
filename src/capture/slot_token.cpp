// ddlrepl.slot_token tells a replication slot from an earlier one of the same name, which the server cannot. The token
// is a file in the slot's own folder, so it goes when the slot does, and no backup or standby has it.
#include <fstream>

#include "pg/sql.hpp"

extern "C" {
#include "replication/slot.h"
#include "storage/fd.h"
}

namespace ddlrepl::capture {
namespace {

std::string token_in(const std::string& path) {
  std::string token;
  std::ifstream(path) >> token;
  return token;
}

// Of two sessions that do this at once, the first to link its draft wins.
void write_token(const std::string& folder, const std::string& path) {
  const std::string draft = path + '.' + std::to_string(MyProcPid);
  std::ofstream file(draft);
  file << pg::query_column("SELECT gen_random_uuid()").at(0);
  file.close();
  if (file) PG(fsync_fname(draft.c_str(), false));
  if (file && link(draft.c_str(), path.c_str()) == 0) PG(fsync_fname(folder.c_str(), true));
  unlink(draft.c_str());
}

}  // namespace

SQL_FUNCTION(ddlrepl_slot_token) {
  if (!PG(superuser() || has_rolreplication(GetUserId())))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to call ddlrepl.slot_token",
              .hint = "Call it as a superuser or as a role with REPLICATION."});
  const std::string name = NameStr(*PG_GETARG_NAME(0));
  if (PG(SearchNamedReplicationSlot(name.c_str(), true)) == nullptr) PG_RETURN_NULL();
  const std::string folder = "pg_replslot/" + name;
  const std::string path = folder + "/ddlrepl_token";
  if (token_in(path).empty()) write_token(folder, path);
  const std::string token = token_in(path);
  if (token.empty())
    pg::fail({.sqlstate = ERRCODE_IO_ERROR,
              .text = "could not write file " + pg::quoted(path),
              .hint = "Check that the data directory has room."});
  return pg::to_text(token);
}

}  // namespace ddlrepl::capture
