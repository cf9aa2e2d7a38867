#include "statements/leftovers.hpp"

#include "pg/session.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::statements {
namespace {

// The query gives the catalog and the OID of each object.
void drop_found(const std::string& query, Oid parameter) {
  if (!OidIsValid(parameter)) return;
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  for (const core::Strings& row : pg::query(query, {std::to_string(parameter)})) {
    const ObjectAddress object{pg::to_oid(row[0]), pg::to_oid(row[1]), 0};
    PG(performDeletion(&object, DROP_CASCADE, 0));
    PG(ReleaseDeletionLock(&object));  // There may be more of them than the lock table holds.
  }
}

}  // namespace

// Only those large objects go that a switchover has left here. Others are this node's own.
void drop_leftovers_of_role(Oid role) {
  drop_found(R"(
    SELECT tableoid, oid FROM pg_user_mapping WHERE umuser = $1::oid
    UNION SELECT classid, objid FROM pg_shdepend JOIN ddlrepl.copied_large_objects ON large_object = objid
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND classid = 'pg_largeobject'::regclass AND refobjid = $1::oid)",
             role);
}

void drop_leftovers_of_server(Oid server) {
  drop_found("SELECT tableoid, oid FROM pg_user_mapping WHERE umserver = $1::oid", server);
}

}  // namespace ddlrepl::statements
