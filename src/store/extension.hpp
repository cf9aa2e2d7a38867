// ddlrepl as it is installed in this database.
#pragma once

#include "pg/session.hpp"

namespace ddlrepl::store {

constexpr const char* kSchema = "ddlrepl";

// False while the extension is absent, half created or half dropped, and during pg_upgrade.
bool installed();

// The library may be newer than the SQL objects, until ALTER EXTENSION ddlrepl UPDATE. Meanwhile capture goes on and
// the fence holds. All else that needs the new objects waits, or fails with require_current.
bool is_at_least(const char* version);  // false unless it is installed
inline bool is_current() { return is_at_least(DDLREPL_VERSION); }
pg::Message advice_to_update();
void require_current();

Oid own_relation(const char* name);  // `name` is a literal; fails if the relation is not there
Oid bridge_table();
Oid extension_owner();
bool is_own_schema(Oid schema);

// Names this node in events. It differs in every copy: a restored dump, a database made from this one as its
// template, a promoted standby.
std::string origin();

std::string system_identifier();

// Fails unless a superuser is calling ddlrepl's function of this name.
void require_superuser(const std::string& function);

// Lets a function that has checked its caller change ddlrepl's tables, also where sessions are read-only by default.
class OwnTablesAccess {
 public:
  OwnTablesAccess();

 private:
  pg::Role owner_;
  pg::Swap<bool> read_only_;
};

// A lock that is released at the end of the scope, and not of the transaction.
class BriefLock {
 public:
  BriefLock(Oid relation, uint32 key);
  ~BriefLock();
  BriefLock(const BriefLock&) = delete;

 private:
  Oid relation_;
  uint32 key_;
};

}  // namespace ddlrepl::store
