// Domains, enums and base types.

#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

Objects type_named(List* name) { return {pg::find_object(OBJECT_TYPE, name)}; }

}  // namespace

void add_types(OperationTable& table) {
  table[T_AlterDomainStmt] = {
      .named_objects = [](const AlterDomainStmt* s) { return type_named(s->typeName); },
      .may_check_any_table = true,
  };
  table[T_AlterEnumStmt] = {
      .named_objects = [](const AlterEnumStmt* s) { return type_named(s->typeName); },
      .takes_names_away = [](const AlterEnumStmt* s) { return s->oldVal != nullptr; },
  };
  table[T_AlterTypeStmt] = {.named_objects = [](const AlterTypeStmt* s) { return type_named(s->typeName); }};
}

}  // namespace ddlrepl::statements
