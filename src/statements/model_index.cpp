#include "statements/model_index.hpp"

#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "parser/parse_utilcmd.h"
}

namespace ddlrepl::statements {
namespace {

// An empty table whose columns have the same names, types and numbers, and which has the same owner.
core::QualifiedName create_stand_in(Oid table) {
  core::QualifiedName name{pg::name_of(table).schema, "ddlrepl_stand_in_" + std::to_string(table)};
  const pg::Role superuser(store::extension_owner());
  const core::Strings columns = pg::query_column(
      "SELECT concat(quote_ident(attname), ' ', "
      "  CASE WHEN attisdropped THEN 'int' ELSE format_type(atttypid, atttypmod) END, "
      "  CASE WHEN attcollation <> 0 AND NOT attisdropped THEN ' COLLATE ' || attcollation::regcollation END) "
      "FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 ORDER BY attnum",
      {std::to_string(table)});
  pg::query("CREATE TABLE " + pg::qualified(name) + " (" + core::join(columns, ", ") + ")");
  pg::query("ALTER TABLE " + pg::qualified(name) + " OWNER TO " +
            pg::identifier(pg::role_name(pg::cached<Form_pg_class>(RELOID, table)->relowner)));
  return name;
}

Oid create_model(const IndexStmt* statement, Oid table, const core::QualifiedName& stand_in) {
  const pg::OwnWork unreported;
  const pg::OpenRelation locked(table, AccessShareLock);
  IndexStmt* model = PG(transformIndexStmt(table, static_cast<IndexStmt*>(copyObjectImpl(statement)), ""));
  model->relation = PG(makeRangeVar(pstrdup(stand_in.schema.c_str()), pstrdup(stand_in.name.c_str()), -1));
  const std::string name = stand_in.name + "_index";
  model->idxname = PG(pstrdup(name.c_str()));
  model->if_not_exists = false;
  pg::run_utility(reinterpret_cast<Node*>(model), "", 0, 0);
  PG(CommandCounterIncrement());
  return pg::find_relation({stand_in.schema, name});
}

}  // namespace

ModelIndex::ModelIndex(const IndexStmt* statement, Oid table)
    : table_(table), stand_in_(create_stand_in(table)), index_(create_model(statement, table, stand_in_)) {}

std::string ModelIndex::definition(const std::string& name) const {
  const std::string model = pg::query_column("SELECT pg_get_indexdef($1::oid)", {std::to_string(index_)}).at(0);
  return "CREATE INDEX " + pg::identifier(name) + " ON " + pg::qualified(pg::name_of(table_)) +
         model.substr(model.find(stand_in_.name + " USING ") + stand_in_.name.size());
}

void ModelIndex::drop() const {
  const pg::Role superuser(store::extension_owner());
  pg::query("DROP TABLE " + pg::qualified(stand_in_));
}

}  // namespace ddlrepl::statements
