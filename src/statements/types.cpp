// Domains, enums and base types.

#include "statements/families.hpp"
#include "statements/locks.hpp"

namespace ddlrepl::statements {
namespace {

Objects type_named(List* name) { return {pg::find_object(OBJECT_TYPE, name)}; }

const RangeVar* name_of_new_type(Node* tree) {
  if (const auto* domain = AS(CreateDomainStmt, tree)) return as_range_var(domain->domainname);
  if (const auto* labels = AS(CreateEnumStmt, tree)) return as_range_var(labels->typeName);
  if (const auto* range = AS(CreateRangeStmt, tree)) return as_range_var(range->typeName);
  return AS(CompositeTypeStmt, tree)->typevar;
}

// An open writer's rows need not pass a new constraint, which a subscriber would check when they arrive.
void lock_for_domain(const AlterDomainStmt* statement, Locks& locks) {
  const ObjectAddress domain = type_named(statement->typeName).front();
  const bool constrains = statement->subtype == 'C' || statement->subtype == 'O';  // ADD CONSTRAINT or SET NOT NULL
  constrains ? locks.change_type(domain.objectId) : locks.change(domain, Aspect::definition);
}

void lock_for_enum(const AlterEnumStmt* statement, Locks& locks) {
  if (statement->oldVal != nullptr) locks.change_type(type_named(statement->typeName).front().objectId);
}

}  // namespace

void add_types(OperationTable& table) {
  table[T_AlterDomainStmt] = {
      .named_objects = [](const AlterDomainStmt* s) { return type_named(s->typeName); },
      .locks = lock_for_domain,
      .evaluates = always<true>,
      .may_check_any_table = true,
  };
  table[T_AlterEnumStmt] = {
      .named_objects = [](const AlterEnumStmt* s) { return type_named(s->typeName); },
      .locks = lock_for_enum,
      .takes_names_away = [](const AlterEnumStmt* s) { return s->oldVal != nullptr; },
  };
  for (NodeTag tag : {T_CreateDomainStmt, T_CreateEnumStmt, T_CreateRangeStmt, T_CompositeTypeStmt})
    table[tag] = {.new_name = name_of_new_type, .locks = use_default_privileges};
  table[T_AlterTypeStmt] = {.named_objects = [](const AlterTypeStmt* s) { return type_named(s->typeName); }};
}

}  // namespace ddlrepl::statements
