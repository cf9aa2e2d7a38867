// Extensions.

#include "statements/families.hpp"

namespace ddlrepl::statements {
namespace {

Objects extension_named(const AlterExtensionStmt* statement) {
  return {pg::find_object(OBJECT_EXTENSION, PG(makeString(statement->extname)))};
}

}  // namespace

void add_extensions(OperationTable& table) {
  table[T_CreateExtensionStmt] = {
      .if_not_exists = [](const CreateExtensionStmt* s) { return s->if_not_exists; },
      .runs_script = true,
  };
  table[T_AlterExtensionStmt] = {
      .named_objects = extension_named,
      .runs_script = true,
      .takes_names_away = always<true>,
  };
  table[T_AlterExtensionContentsStmt] = {
      .named_objects =
          [](const AlterExtensionContentsStmt* s) { return Objects{pg::find_object(s->objtype, s->object)}; },
  };
}

}  // namespace ddlrepl::statements
