// Extensions.

#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

Objects extension_named(const AlterExtensionStmt* statement) {
  return {pg::find_object(OBJECT_EXTENSION, PG(makeString(statement->extname)))};
}

// Each node has its own version of ddlrepl, and a subscriber may not have the files of the publisher's yet.
template <class Statement>
core::StatementClass local_for_ddlrepl(const Statement* statement) {
  return strcmp(statement->extname, "ddlrepl") == 0 ? core::StatementClass::local : core::StatementClass::schema;
}

}  // namespace

void add_extensions(OperationTable& table) {
  table[T_CreateExtensionStmt] = {
      .if_not_exists = [](const CreateExtensionStmt* s) { return s->if_not_exists; },
      .runs_script = true,
      .locks = use_default_privileges,
  };
  table[T_AlterExtensionStmt] = {
      .classify = local_for_ddlrepl<AlterExtensionStmt>,
      .named_objects = extension_named,
      .runs_script = true,
      .locks = use_default_privileges,
      .takes_names_away = always<true>,
  };
  table[T_AlterExtensionContentsStmt] = {
      .classify = local_for_ddlrepl<AlterExtensionContentsStmt>,
      .named_objects =
          [](const AlterExtensionContentsStmt* s) { return Objects{pg::find_object(s->objtype, s->object)}; },
  };
}

}  // namespace ddlrepl::statements
