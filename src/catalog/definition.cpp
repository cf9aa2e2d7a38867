#include "catalog/definition.hpp"

#include "catalog/table_writer.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/reloptions.h"
#include "access/toast_compression.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_description.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_statistic_ext.h"
#include "commands/defrem.h"
#include "commands/tablespace.h"
#include "foreign/foreign.h"
}

// A subscriber compares these statements with its own for a table that it has already, so their text has to stay the
// same from one version of ddlrepl to the next.

namespace ddlrepl::catalog {
namespace {

enum Rank { kSequences, kTable, kSettings, kConstraints, kIndexes, kIndexSettings, kComments };

constexpr char kNotNullConstraint = 'n';  // from 18 on

// An array of name=value as a clause, or nothing. pg_attver is a version stamp that each server sets for itself.
std::string options_clause(const std::string& keyword, pg::Field array, const char* prefix = "") {
  if (!array) return "";
  core::Strings options;
  for (DefElem* option : pg::items<DefElem>(PG(untransformRelOptions(*array))))
    if (strcmp(option->defname, "pg_attver") != 0)
      options.push_back(prefix + pg::identifier(option->defname) + (keyword == "OPTIONS" ? " " : " = ") +
                        pg::literal(PG(defGetString(option))));
  return options.empty() ? "" : ' ' + keyword + " (" + core::join(options, ", ") + ')';
}

pg::Field relation_options(Oid relation) {
  const auto rows = pg::catalog_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, relation);
  return rows.empty() ? pg::Field() : rows.front().field(Anum_pg_class_reloptions);
}

std::string tablespace_clause(Oid tablespace) {
  return OidIsValid(tablespace) ? " TABLESPACE " + pg::identifier(pg::str(PG(get_tablespace_name(tablespace)))) : "";
}

std::string sequence_options(const FormData_pg_sequence& sequence) {
  return "START " + std::to_string(sequence.seqstart) + " INCREMENT " + std::to_string(sequence.seqincrement) +
         " MINVALUE " + std::to_string(sequence.seqmin) + " MAXVALUE " + std::to_string(sequence.seqmax) + " CACHE " +
         std::to_string(sequence.seqcache) + (sequence.seqcycle ? " CYCLE" : "");
}

bool has_bounds_within(const FormData_pg_sequence& sequence, Oid type) {
  const int64 most = type == INT2OID ? PG_INT16_MAX : type == INT4OID ? PG_INT32_MAX : PG_INT64_MAX;
  return sequence.seqmin >= -most - 1 && sequence.seqmax <= most;
}

const char* storage_name(char storage) {
  return storage == TYPSTORAGE_PLAIN      ? "PLAIN"
         : storage == TYPSTORAGE_EXTERNAL ? "EXTERNAL"
         : storage == TYPSTORAGE_MAIN     ? "MAIN"
                                          : "EXTENDED";
}

// COMMENT ON has other words for some kinds of object than the server's descriptions have.
std::string comment_keyword(std::string type) {
  if (type == "table constraint") return "CONSTRAINT";
  if (type == "statistics object") return "STATISTICS";
  if (type.ends_with(" column")) return "COLUMN";
  for (char& letter : type) letter = static_cast<char>(pg_ascii_toupper(letter));
  return type;
}

class TableDefinition {
 public:
  explicit TableDefinition(TableWriter& writer) : writer_(writer), constraints_(writer.constraints()) {}

  void write() {
    write_sequences();
    write_table();
    write_constraints();
    write_indexes();
    for (const pg::CatalogRow& row : pg::catalog_rows(StatisticExtRelationId, StatisticExtRelidIndexId,
                                                      Anum_pg_statistic_ext_stxrelid, writer_.oid())) {
      const Oid statistics = row.form<Form_pg_statistic_ext>()->oid;
      writer_.add(kIndexes, server_text(pg_get_statisticsobjdef, statistics));
      write_comments(StatisticExtRelationId, statistics);
    }
    write_comments(RelationRelationId, writer_.oid());
  }

 private:
  void write_sequences();
  void write_table();
  std::string define_column(const pg::CatalogRow& row) const;
  std::string default_clause(const FormData_pg_attribute& column) const;
  std::string not_null_clause(const FormData_pg_attribute& column) const;
  void write_column_settings(const pg::CatalogRow& row);
  void write_constraints();
  void write_indexes();
  void write_comments(Oid catalog, Oid object);

  TableWriter& writer_;
  std::vector<pg::CatalogRow> constraints_;
  std::map<int, std::string> identity_options_;  // by the number of the column
  std::set<Oid> indexes_of_constraints_;
};

void TableDefinition::write_sequences() {
  for (const pg::CatalogRow& row :
       pg::catalog_rows(DependRelationId, DependReferenceIndexId,
                        {{Anum_pg_depend_refclassid, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)},
                         {Anum_pg_depend_refobjid, F_OIDEQ, ObjectIdGetDatum(writer_.oid())}})) {
    const auto* edge = row.form<Form_pg_depend>();
    const auto* sequence =
        edge->classid == RelationRelationId ? pg::cached<Form_pg_sequence>(SEQRELID, edge->objid) : nullptr;
    if (sequence == nullptr) continue;
    const std::string name = relation_text(edge->objid);
    const std::string typed =
        name + " AS " + PG(format_type_be(sequence->seqtypid)) + ' ' + sequence_options(*sequence);
    if (edge->deptype == DEPENDENCY_INTERNAL) {
      // CREATE TABLE gives the sequence its column's type, but LIKE and ALTER SEQUENCE may have left it with another.
      const Oid type = PG(get_atttype(writer_.oid(), edge->refobjsubid));
      identity_options_[edge->refobjsubid] =
          "SEQUENCE NAME " + name + (has_bounds_within(*sequence, type) ? ' ' + sequence_options(*sequence) : "");
      if (type != sequence->seqtypid) writer_.add(kSettings, "ALTER SEQUENCE " + typed + " RESTART");
    }
    if (edge->deptype != DEPENDENCY_AUTO) continue;
    const bool unlogged = PG(get_rel_persistence(edge->objid)) == RELPERSISTENCE_UNLOGGED;
    writer_.add(kSequences, (unlogged ? "CREATE UNLOGGED SEQUENCE " : "CREATE SEQUENCE ") + typed);
    writer_.add(kSettings, "ALTER SEQUENCE " + name + " OWNED BY " + writer_.name() + '.' +
                               pg::identifier(PG(get_attname(writer_.oid(), edge->refobjsubid, false))));
  }
}

void TableDefinition::write_table() {
  const FormData_pg_class& table = writer_.table();
  core::Strings columns;
  for (const pg::CatalogRow& column : writer_.columns()) {
    columns.push_back(define_column(column));
    write_column_settings(column);
  }
  std::string sql = table.relkind == RELKIND_FOREIGN_TABLE            ? "CREATE FOREIGN TABLE "
                    : table.relpersistence == RELPERSISTENCE_UNLOGGED ? "CREATE UNLOGGED TABLE "
                                                                      : "CREATE TABLE ";
  sql += writer_.name() + " (" + core::join(columns, ", ") + ')';
  if (table.relkind == RELKIND_PARTITIONED_TABLE) sql += " PARTITION BY " + server_text(pg_get_partkeydef, table.oid);
  if (OidIsValid(table.relam)) sql += " USING " + pg::identifier(pg::str(PG(get_am_name(table.relam))));
  sql += options_clause("WITH", writer_.row().field(Anum_pg_class_reloptions)) + tablespace_clause(table.reltablespace);
  if (table.relkind == RELKIND_FOREIGN_TABLE)
    for (const pg::CatalogRow& row :
         pg::catalog_rows(ForeignTableRelationId, ForeignTableRelidIndexId, Anum_pg_foreign_table_ftrelid, table.oid))
      sql += " SERVER " +
             pg::identifier(PG(GetForeignServer(row.form<Form_pg_foreign_table>()->ftserver))->servername) +
             options_clause("OPTIONS", row.field(Anum_pg_foreign_table_ftoptions));
  writer_.add(kTable, std::move(sql));
  if (!OidIsValid(table.reltoastrelid)) return;
  if (const std::string set = options_clause("SET", relation_options(table.reltoastrelid), "toast."); !set.empty())
    writer_.alter(kSettings, set.substr(1));
}

std::string TableDefinition::define_column(const pg::CatalogRow& row) const {
  const FormData_pg_attribute& column = *row.form<Form_pg_attribute>();
  std::string sql = column_text(row) + ' ' + PG(format_type_with_typemod(column.atttypid, column.atttypmod));
  if (CompressionMethodIsValid(column.attcompression))
    sql.append(" COMPRESSION ").append(PG(GetCompressionMethodName(column.attcompression)));
  sql += options_clause("OPTIONS", row.field(Anum_pg_attribute_attfdwoptions));
  if (column.attcollation != PG(get_typcollation(column.atttypid)))
    sql += " COLLATE " + pg::text_of(ObjectIdGetDatum(column.attcollation), REGCOLLATIONOID);
  sql += default_clause(column);
  if (const auto identity = identity_options_.find(column.attnum); identity != identity_options_.end())
    sql += (column.attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? " GENERATED ALWAYS AS IDENTITY ("
                                                            : " GENERATED BY DEFAULT AS IDENTITY (") +
           identity->second + ')';
  return sql + not_null_clause(column);
}

std::string TableDefinition::default_clause(const FormData_pg_attribute& column) const {
  if (!column.atthasdef) return "";
  const pg::Field stored = pg::default_of(writer_.oid(), column.attnum);
  if (!stored) return "";
  const std::string expression = '(' + writer_.expression(*stored) + ')';
  if (column.attgenerated == '\0') return " DEFAULT " + expression;
  return " GENERATED ALWAYS AS " + expression +
         (column.attgenerated == ATTRIBUTE_GENERATED_STORED ? " STORED" : " VIRTUAL");
}

// The constraint's name is given only if it is not the one that the server would choose.
std::string TableDefinition::not_null_clause(const FormData_pg_attribute& column) const {
  if (!column.attnotnull) return "";
  for (const pg::CatalogRow& row : constraints_) {
    const auto* constraint = row.form<Form_pg_constraint>();
    const pg::Field key =
        constraint->contype == kNotNullConstraint ? row.field(Anum_pg_constraint_conkey) : pg::Field();
    if (!key) continue;
    ArrayType* numbers = PG(DatumGetArrayTypeP(*key));
    const std::string name = NameStr(constraint->conname);
    if (*reinterpret_cast<int16*>(ARR_DATA_PTR(numbers)) == column.attnum &&
        name != std::string(NameStr(writer_.table().relname)) + '_' + NameStr(column.attname) + "_not_null")
      return " CONSTRAINT " + pg::identifier(name) + " NOT NULL";
  }
  return " NOT NULL";
}

void TableDefinition::write_column_settings(const pg::CatalogRow& row) {
  const FormData_pg_attribute& column = *row.form<Form_pg_attribute>();
  const auto alter = [&](const std::string& change) {
    if (!change.empty()) writer_.alter(kSettings, "ALTER COLUMN " + column_text(row) + change);
  };
  if (column.attstorage != PG(get_typstorage(column.atttypid)))
    alter(std::string(" SET STORAGE ") + storage_name(column.attstorage));
  if (const pg::Field target = row.field(Anum_pg_attribute_attstattarget); target && DatumGetInt16(*target) != -1)
    alter(" SET STATISTICS " + std::to_string(DatumGetInt16(*target)));
  alter(options_clause("SET", row.field(Anum_pg_attribute_attoptions)));
}

void TableDefinition::write_constraints() {
  for (const pg::CatalogRow& row : constraints_) {
    const FormData_pg_constraint& constraint = *row.form<Form_pg_constraint>();
    if (constraint.contype == CONSTRAINT_FOREIGN || constraint.contype == CONSTRAINT_TRIGGER) continue;
    if (constraint.contype != kNotNullConstraint) writer_.add_constraint(kConstraints, constraint);
    indexes_of_constraints_.insert(constraint.conindid);
    write_comments(ConstraintRelationId, constraint.oid);
  }
}

void TableDefinition::write_indexes() {
  for (const pg::CatalogRow& row : writer_.indexes()) {
    const FormData_pg_index& index = *row.form<Form_pg_index>();
    // The index of a partitioned table is not valid until each partition has one.
    if ((index.indisvalid || writer_.table().relkind == RELKIND_PARTITIONED_TABLE) &&
        !indexes_of_constraints_.contains(index.indexrelid))
      writer_.add(kIndexes, server_text(pg_get_indexdef, index.indexrelid));
    if (!index.indisvalid) continue;
    const auto alter = [&](const char* verb, const std::string& change) {
      if (!change.empty())
        writer_.add(kIndexSettings, "ALTER INDEX " + relation_text(index.indexrelid) + verb + change);
    };
    if (PG(get_rel_relkind(index.indexrelid)) == RELKIND_INDEX)
      alter("", options_clause("SET", relation_options(index.indexrelid)));
    alter(" SET", tablespace_clause(PG(get_rel_tablespace(index.indexrelid))));
    write_comments(RelationRelationId, index.indexrelid);
  }
}

// For a table, this includes the comments on its columns.
void TableDefinition::write_comments(Oid catalog, Oid object) {
  for (const pg::CatalogRow& row :
       pg::catalog_rows(DescriptionRelationId, DescriptionObjIndexId,
                        {{Anum_pg_description_objoid, F_OIDEQ, ObjectIdGetDatum(object)},
                         {Anum_pg_description_classoid, F_OIDEQ, ObjectIdGetDatum(catalog)}})) {
    const ObjectAddress address{catalog, object, row.form<Form_pg_description>()->objsubid};
    const char* identity = PG(getObjectIdentity(&address, true));
    const pg::Field text = row.field(Anum_pg_description_description);
    if (identity != nullptr && text)
      writer_.add(kComments, "COMMENT ON " + comment_keyword(PG(getObjectTypeDescription(&address, true))) + ' ' +
                                 identity + " IS " + pg::literal(pg::text_of(*text)));
  }
}

}  // namespace

core::Strings define_table(Oid table) {
  TableWriter writer(table);
  if (writer.exists()) TableDefinition(writer).write();
  return writer.statements();
}

}  // namespace ddlrepl::catalog
