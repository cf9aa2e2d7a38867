// The internal triggers that ddlrepl puts on users' tables, where a process may not have loaded the library.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::store {

// One of the extension's trigger functions. It is invalid until an update has created it.
Oid trigger_function(const char* name);

// Copies of the internal triggers that call the function, on one table or on all.
std::vector<FormData_pg_trigger*> triggers_calling(Oid function, std::optional<Oid> table);

struct TriggerForm {
  const char* name;
  int16 type;
};

// Gives triggers that always fire to those of the tables that have none with this function yet.
void add_triggers(Oid function, std::initializer_list<TriggerForm> forms, std::vector<Oid> tables);

// ENABLE and DISABLE TRIGGER ALL would switch those triggers too, and refuse that to anyone but a superuser. So they
// are taken away while such a statement runs.
class TriggersSetAside {
 public:
  static bool is_needed_for(Node* tree);
  explicit TriggersSetAside(Node* tree);
  void put_back() const;

 private:
  struct Trigger {
    Oid table;
    std::string name;
    int16 type;
    Oid function;
    char enabled;
  };

  std::vector<Trigger> triggers_;
};

}  // namespace ddlrepl::store
