#include "cli/clone/newer_server.hpp"

#include "core/schema.hpp"

namespace ddlrepl::cli::clone {

NewerServer::NewerServer(Connection& publisher, int subscriber_major)
    : has_gained_maintain_(publisher.major() < core::kFirstMajorWithMaintain &&
                           subscriber_major >= core::kFirstMajorWithMaintain) {
  if (publisher.major() < subscriber_major)
    constraint_names_ = publisher.column(
        R"(SELECT DISTINCT conname FROM pg_constraint WHERE contype <> 'n' AND conname ~ '_not_null\d*$')");
}

// No statement renames a constraint that is inherited.
void NewerServer::free_constraint_names(Connection& subscriber) const {
  if (constraint_names_.empty()) return;
  subscriber.query("UPDATE pg_constraint SET conname = 'not_null_' || oid WHERE contype = 'n' AND conname = ANY ($1)",
                   {array_of(constraint_names_)});
}

void NewerServer::give_maintain_to_owners(Connection& subscriber) const {
  if (!has_gained_maintain_) return;
  for (const std::string& grant : subscriber.column(R"(
         SELECT format('GRANT MAINTAIN ON %s TO %s', oid::regclass, relowner::regrole) FROM pg_class
         WHERE oid >= 16384 AND relkind IN ('r', 'p', 'm')
           AND NOT relacl @> makeaclitem(relowner, relowner, 'MAINTAIN', false))"))
    subscriber.query("SET LOCAL session_replication_role = replica;" + grant);
}

}  // namespace ddlrepl::cli::clone
