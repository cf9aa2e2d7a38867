// ddlrepl as it is installed in this database.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::catalog {

constexpr const char* kSchema = "ddlrepl";

// False while the extension is absent, half created or half dropped, and during pg_upgrade.
bool installed();

Oid own_relation(const char* name);  // `name` is a literal; fails if the relation is gone
Oid bridge_table();
Oid extension_owner();
bool is_own_schema(Oid schema);

// Names this node in events. It differs in every copy: a restored dump, a database made from this one as its
// template, a promoted standby.
std::string origin();

std::string system_identifier();

// Fails unless a superuser is calling ddlrepl's function of this name.
void require_superuser(const std::string& function);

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

}  // namespace ddlrepl::catalog
