#include "catalog/table_writer.hpp"

#include "pg/sql.hpp"

namespace ddlrepl::catalog {

TableWriter::TableWriter(Oid table)
    : oid_(table),
      rows_(pg::catalog_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, table)),
      name_(relation_text(table)) {}

std::vector<pg::CatalogRow> TableWriter::columns() const { return pg::column_rows(oid_); }

std::vector<pg::CatalogRow> TableWriter::constraints() const {
  return pg::catalog_rows(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid, oid_);
}

std::vector<pg::CatalogRow> TableWriter::indexes() const {
  return pg::catalog_rows(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, oid_);
}

std::string TableWriter::expression(Datum stored) const {
  return pg::text_of(PG(DirectFunctionCall2(pg_get_expr, stored, ObjectIdGetDatum(oid_))));
}

void TableWriter::add(int rank, std::string statement) {
  if (!statement.empty()) statements_.emplace_back(rank, std::move(statement));
}

void TableWriter::add_constraint(int rank, const FormData_pg_constraint& constraint) {
  // Unlike its relatives, this function reads with the transaction's snapshot.
  const std::string definition = server_text(pg_get_constraintdef, constraint.oid);
  if (!definition.empty())
    alter(rank, "ADD CONSTRAINT " + pg::identifier(NameStr(constraint.conname)) + ' ' + definition);
  else if (IsolationUsesXactSnapshot())
    pg::fail({.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE,
              .text = "table " + name_ + " has gained a constraint since this transaction began",
              .hint = "Run the transaction again."});
}

core::Strings TableWriter::statements() {
  std::ranges::sort(statements_);
  core::Strings texts;
  for (auto& entry : statements_) texts.push_back(std::move(entry.second));
  return texts;
}

std::string server_text(PGFunction function, Oid object) {
  return pg::guarded([&] {
    LOCAL_FCINFO(call, 1);
    InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid, nullptr, nullptr);
    call->args[0] = {ObjectIdGetDatum(object), false};
    const Datum result = function(call);
    return call->isnull ? "" : TextDatumGetCString(result);
  });
}

std::string relation_text(Oid relation) { return pg::text_of(ObjectIdGetDatum(relation), REGCLASSOID); }

std::string column_text(const pg::CatalogRow& column) {
  return pg::identifier(NameStr(column.form<Form_pg_attribute>()->attname));
}

}  // namespace ddlrepl::catalog
