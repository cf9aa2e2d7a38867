// The token is a file in the slot's own folder, so it goes when the slot does, and no backup or standby has it.
#include <fstream>

#include "capture/slot_token.hpp"

#include "core/slot_token.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "replication/slot.h"
#include "storage/fd.h"
#include "storage/spin.h"
#include "utils/fmgroids.h"
}

namespace ddlrepl::capture {
namespace {

using Positions = std::map<std::string, XLogRecPtr>;  // by the slot's name

// Where the idle slots stood when this transaction first called a function that can move one.
Positions& positions_before() {
  static auto* positions = new Positions;  // never destroyed: the process may exit in a transaction
  return *positions;
}

Positions positions_of_idle_slots() {
  Positions positions;
  for (int i = 0; i < max_replication_slots; i++) {
    ReplicationSlot& slot = ReplicationSlotCtl->replication_slots[i];
    SpinLockAcquire(&slot.mutex);
    const bool is_idle = slot.in_use && (slot.active_pid == 0 || slot.active_pid == MyProcPid);
    const ReplicationSlotPersistentData data = slot.data;
    SpinLockRelease(&slot.mutex);
    if (is_idle && data.database == MyDatabaseId) positions[NameStr(data.name)] = data.confirmed_flush;
  }
  return positions;
}

std::string folder_of(const std::string& slot) { return "pg_replslot/" + slot; }

std::string path_of_token(const std::string& slot) { return folder_of(slot) + "/ddlrepl_token"; }

std::string token_in(const std::string& path) {
  std::string token;
  std::ifstream(path) >> token;
  return token;
}

// Whether the file has reached the disk.
bool write_draft(const std::string& draft, const std::string& token) {
  std::ofstream file(draft);
  file << token;
  file.close();
  return file && fsync_fname_ext(draft.c_str(), false, false, WARNING) == 0;
}

std::string draft_for(const std::string& slot) { return path_of_token(slot) + '.' + std::to_string(MyProcPid); }

// Of two sessions that do this at once, the first to link its draft wins.
void write_first_token(const std::string& slot) {
  const std::string draft = draft_for(slot);
  if (write_draft(draft, pg::query_column("SELECT gen_random_uuid()").at(0)) &&
      link(draft.c_str(), path_of_token(slot).c_str()) == 0)
    PG(fsync_fname(folder_of(slot).c_str(), true));
  unlink(draft.c_str());
}

}  // namespace

void note_call_for_slots(Oid function) {
  if (function == F_PG_REPLICATION_SLOT_ADVANCE || function == F_PG_LOGICAL_SLOT_GET_CHANGES ||
      function == F_PG_LOGICAL_SLOT_GET_BINARY_CHANGES)
    positions_before().merge(positions_of_idle_slots());
}

// A slot without a token has no subscriber that would ask for it.
void mark_advanced_slots() {
  if (positions_before().empty()) return;
  const Positions before = std::exchange(positions_before(), {});
  for (const auto& [slot, position] : positions_of_idle_slots()) {
    if (!before.contains(slot) || before.at(slot) == position || token_in(path_of_token(slot)).empty()) continue;
    const std::string draft = draft_for(slot);
    if (write_draft(draft, std::string(core::kAdvancedToken) + std::to_string(position)))
      durable_rename(draft.c_str(), path_of_token(slot).c_str(), WARNING);
  }
}

SQL_FUNCTION(ddlrepl_slot_token) {
  if (!PG(superuser() || has_rolreplication(GetUserId())))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to call ddlrepl.slot_token",
              .hint = "Call it as a superuser or as a role with REPLICATION."});
  const std::string name = NameStr(*PG_GETARG_NAME(0));
  if (PG(SearchNamedReplicationSlot(name.c_str(), true)) == nullptr) PG_RETURN_NULL();
  const std::string path = path_of_token(name);
  if (token_in(path).empty()) write_first_token(name);
  const std::string token = token_in(path);
  if (token.empty())
    pg::fail({.sqlstate = ERRCODE_IO_ERROR,
              .text = "could not write file " + pg::quoted(path),
              .hint = "Check that the data directory has room."});
  return pg::to_text(token);
}

}  // namespace ddlrepl::capture
