#include "catalog/definition.hpp"

#include "catalog/objects.hpp"
#include "catalog/reader.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_policy.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
}

// A subscriber compares the statements in `table` with its own for a table that it has already, so their text has to
// stay the same from one version of ddlrepl to the next.

namespace ddlrepl::catalog {
namespace {

// Statements are put in order of their rank, and then of their text.
enum Rank {
  kSequences,
  kTable,
  kIdentities,
  kSettings,
  kConstraints,
  kIndexes,
  kIndexSettings,
  kComments,
  kForeignKeys,
  kTies,
  kSwitches,
  kOwners,
  kGrants
};

std::string clause(const std::string& before, const std::string& value, const char* after = "") {
  return value.empty() ? "" : before + value + after;
}

std::string in_capitals(std::string words) {
  for (char& letter : words) letter = static_cast<char>(pg_ascii_toupper(letter));
  return words;
}

std::string options_clause(const std::string& keyword, const std::string& array, const char* prefix = "") {
  core::Strings options;
  for (const auto& [name, value] : core::options_in(array))
    options.push_back(prefix + pg::identifier(name) + (keyword == "OPTIONS" ? " " : " = ") + pg::literal(value));
  return clause(' ' + keyword + " (", core::join(options, ", "), ")");
}

std::string tablespace_clause(const NamedObject& relation) {
  return relation["tablespace"].empty() ? "" : " TABLESPACE " + pg::identifier(relation["tablespace"]);
}

std::string persistence_of(const NamedObject& relation) { return relation["persistence"].empty() ? "" : "UNLOGGED "; }
std::string name_in_sql(const NamedObject& object) { return pg::identifier(object["name"]); }

std::string sequence_options(const NamedObject& sequence) {
  return " START " + sequence["start"] + " INCREMENT " + sequence["increment"] + " MINVALUE " + sequence["minimum"] +
         " MAXVALUE " + sequence["maximum"] + " CACHE " + sequence["cache"] +
         (sequence["cycle"].empty() ? "" : " CYCLE");
}

std::string creation_of(const NamedObject& sequence) {
  return "CREATE " + persistence_of(sequence) + "SEQUENCE " + sequence.name.identity + " AS " + sequence["type"] +
         sequence_options(sequence);
}

bool has_bounds_within(const NamedObject& sequence, const std::string& type) {
  const int64 most = type == "smallint" ? PG_INT16_MAX : type == "integer" ? PG_INT32_MAX : PG_INT64_MAX;
  return std::stoll(sequence["minimum"]) >= -most - 1 && std::stoll(sequence["maximum"]) <= most;
}

class TableWriter {
 public:
  TableWriter(Oid table, Selection is_left_out)
      : oid_(table), table_(reader_.object(pg::relation_address(table))), is_left_out_(std::move(is_left_out)) {}
  TableDefinition write();
  core::Strings write_additions();
  std::string define_column(AttrNumber number);

 private:
  std::vector<NamedObject> parts(Oid catalog, AttrNumber table_column);
  void add(Rank rank, const std::string& statement) { statements_.emplace(rank, statement); }
  void alter(Rank rank, const std::string& change) { add(rank, clause("ALTER TABLE " + table_.name.identity, change)); }
  void add_comment(const NamedObject& object, Rank rank = kComments);
  void add_grants(const NamedObject& object, const std::string& on);
  void write_constraints();
  void write_indexes();
  void write_sequences();
  bool is_left_out(const ObjectAddress& object) const { return is_left_out_ != nullptr && is_left_out_(object); }
  std::string identity_clause(const NamedObject& column);
  void write_table();
  void write_view();
  void write_surroundings();

  Reader reader_{core::kForDefinition};
  pg::FreshSnapshot snapshot_;
  pg::Scratch scratch_;
  Oid oid_;
  NamedObject table_;
  Selection is_left_out_;
  std::map<std::string, NamedObject> identities_;  // their sequences, by the identity of the column
  core::Properties not_null_names_;                // by the name of the column
  std::set<std::string> indexes_of_constraints_;
  std::set<std::pair<Rank, std::string>> statements_;
};

// The first column of each of these catalogs holds the object's OID.
std::vector<NamedObject> TableWriter::parts(Oid catalog, AttrNumber table_column) {
  std::vector<NamedObject> found;
  for (const pg::CatalogRow& row : pg::catalog_rows(catalog, {{table_column, oid_}})) {
    const ObjectAddress part{catalog == IndexRelationId ? RelationRelationId : catalog, DatumGetObjectId(*row.field(1)),
                             0};
    if (!is_left_out(part)) found.push_back(reader_.object(part));
  }
  return found;
}

// COMMENT ON has other words for some kinds of object than the server's descriptions have.
void TableWriter::add_comment(const NamedObject& object, Rank rank) {
  const std::string& type = object.name.type;
  const std::string word = type == "table constraint"    ? "constraint"
                           : type == "statistics object" ? "statistics"
                                                         : type;
  if (!object["comment"].empty())
    add(rank, "COMMENT ON " + in_capitals(word) + ' ' + object.name.identity + " IS " + pg::literal(object["comment"]));
}

void TableWriter::add_grants(const NamedObject& object, const std::string& on) {
  for (const core::Grant& grant : object.grants)
    if (grant.grantee != pg::identifier(table_["owner"]))
      add(kGrants,
          "GRANT " + grant.privilege + on + " TO " + grant.grantee + (grant.is_grantable ? " WITH GRANT OPTION" : ""));
}

void TableWriter::write_constraints() {
  for (const NamedObject& constraint : parts(ConstraintRelationId, Anum_pg_constraint_conrelid)) {
    const std::string kind = constraint["kind"];
    if (kind == "t" || (kind == "f" && !constraint["parent"].empty())) continue;
    add_comment(constraint, kind == "f" ? kForeignKeys : kComments);
    indexes_of_constraints_.insert(constraint["index"]);
    if (kind == "n") {  // From 18 on. Its name is given only if it is not the one that the server would choose.
      if (constraint["name"] != table_["name"] + '_' + constraint["columns"] + "_not_null")
        not_null_names_[constraint["columns"]] = name_in_sql(constraint);
    } else if (!constraint["definition"].empty()) {
      alter(kind == "f" ? kForeignKeys : kConstraints,
            " ADD CONSTRAINT " + name_in_sql(constraint) + ' ' + constraint["definition"]);
    } else if (IsolationUsesXactSnapshot()) {  // pg_get_constraintdef reads with the transaction's snapshot.
      pg::fail({.sqlstate = ERRCODE_T_R_SERIALIZATION_FAILURE,
                .text = "table " + table_.name.identity + " has gained a constraint since this transaction began",
                .hint = "Run the transaction again."});
    }
  }
}

void TableWriter::write_indexes() {
  const bool is_partitioned = !table_["partition key"].empty();
  for (const NamedObject& index : parts(IndexRelationId, Anum_pg_index_indrelid)) {
    if (index["clustered"] == "true") alter(kSwitches, " CLUSTER ON " + name_in_sql(index));
    if (index["identity"] == "true" && table_["replica identity"] == "index")
      alter(kSwitches, " REPLICA IDENTITY USING INDEX " + name_in_sql(index));
    // The index of a partitioned table is not valid until each partition has one.
    if ((index["valid"] == "true" || is_partitioned) && !indexes_of_constraints_.contains(index.name.identity))
      add(kIndexes, index["definition"]);
    if (index["valid"] != "true") continue;
    const std::string alter_index = "ALTER INDEX " + index.name.identity;
    if (!is_partitioned) add(kIndexSettings, clause(alter_index, options_clause("SET", index["options"])));
    add(kIndexSettings, clause(alter_index + " SET", tablespace_clause(index)));
    add_comment(index);
  }
  for (const NamedObject& statistics : parts(StatisticExtRelationId, Anum_pg_statistic_ext_stxrelid)) {
    const std::string alter_statistics = "ALTER STATISTICS " + statistics.name.identity;
    add(kIndexes, statistics["definition"]);
    add(kSwitches, clause(alter_statistics + " SET STATISTICS ", statistics["target"]));
    add(kOwners, alter_statistics + " OWNER TO " + pg::identifier(statistics["owner"]));
    add_comment(statistics);
  }
}

void TableWriter::write_sequences() {
  for (const FormData_pg_depend& edge : edges_to(RelationRelationId, oid_)) {
    if (edge.classid != RelationRelationId || PG(get_rel_relkind(edge.objid)) != RELKIND_SEQUENCE ||
        is_left_out(pg::relation_address(edge.objid)))
      continue;
    const NamedObject sequence = reader_.object(pg::relation_address(edge.objid));
    const std::string name = "SEQUENCE " + sequence.name.identity;
    add_grants(sequence, " ON " + name);
    add_comment(sequence, kGrants);
    if (!sequence["of identity"].empty()) {
      identities_[sequence["owned by"]] = sequence;
      continue;
    }
    add(kSequences, creation_of(sequence));
    add(kSettings, "ALTER " + name + " OWNED BY " + sequence["owned by"]);
  }
}

// CREATE TABLE gives the sequence its column's type and its table's persistence. LIKE and ALTER SEQUENCE may not.
std::string TableWriter::identity_clause(const NamedObject& column) {
  if (!identities_.contains(column.name.identity)) return "";
  const NamedObject& sequence = identities_[column.name.identity];
  const std::string& name = sequence.name.identity;
  if (sequence["type"] != column["type"])
    add(kSettings, "ALTER SEQUENCE " + name + " AS " + sequence["type"] + sequence_options(sequence) + " RESTART");
  if (table_["persistence"].empty() && !sequence["persistence"].empty())
    add(kSettings, "ALTER SEQUENCE " + name + " SET UNLOGGED");
  return " GENERATED " + in_capitals(column["identity"]) + " AS IDENTITY (SEQUENCE NAME " + name +
         (has_bounds_within(sequence, column["type"]) ? sequence_options(sequence) : "") + ')';
}

std::string TableWriter::define_column(AttrNumber number) {
  NamedObject column = reader_.object({RelationRelationId, oid_, number});
  if (is_left_out({RelationRelationId, oid_, number})) core::leave_bare(column.properties);
  const std::string name = name_in_sql(column);
  alter(kSettings, clause(" ALTER COLUMN " + name + " SET STORAGE ", column["storage"]));
  alter(kSettings, clause(" ALTER COLUMN " + name + " SET STATISTICS ", column["statistics"]));
  alter(kSettings, clause(" ALTER COLUMN " + name, options_clause("SET", column["options"])));
  add_comment(column);
  add_grants(column, " (" + name + ") ON " + table_.name.identity);
  return name + ' ' + column["type"] + clause(" COMPRESSION ", column["compression"]) +
         options_clause("OPTIONS", column["foreign options"]) +
         clause(" COLLATE ", without_pg_catalog(column["collation"])) +
         clause(column["generated"].empty() ? " DEFAULT (" : " GENERATED ALWAYS AS (", column["default"], ")") +
         clause(" ", in_capitals(column["generated"])) + identity_clause(column) +
         clause(" CONSTRAINT ", not_null_names_[column["name"]]) + clause(" ", column["not null"]);
}

void TableWriter::write_table() {
  core::Strings columns;
  for (const pg::CatalogRow& row : pg::column_rows(oid_))
    columns.push_back(define_column(row.form<Form_pg_attribute>()->attnum));
  add(kTable, "CREATE " + persistence_of(table_) + in_capitals(table_.name.type) + ' ' + table_.name.identity + " (" +
                  core::join(columns, ", ") + ')' + clause(" PARTITION BY ", table_["partition key"]) +
                  clause(" USING ", table_["access method"]) + options_clause("WITH", table_["options"]) +
                  tablespace_clause(table_) + clause(" SERVER ", table_["server"]) +
                  options_clause("OPTIONS", table_["foreign options"]));
  alter(kSettings, options_clause("SET", table_["TOAST options"], "toast."));
  add_comment(table_);
}

void TableWriter::write_view() {
  const bool is_stored = table_.name.type != "view";
  std::string query = pg::text_of(PG(OidFunctionCall1(F_PG_GET_VIEWDEF_OID, ObjectIdGetDatum(oid_))));
  query.pop_back();  // the semicolon
  add(kTable, "CREATE " + in_capitals(table_.name.type) + ' ' + table_.name.identity +
                  clause(" USING ", table_["access method"]) + options_clause("WITH", table_["options"]) +
                  tablespace_clause(table_) + " AS" + query + (is_stored ? " WITH NO DATA" : ""));
  for (const pg::CatalogRow& row : pg::column_rows(oid_)) {
    const AttrNumber number = row.form<Form_pg_attribute>()->attnum;
    define_column(number);
    const NamedObject column = reader_.object({RelationRelationId, oid_, number});
    alter(kSettings, clause(" ALTER COLUMN " + name_in_sql(column) + " SET DEFAULT ", column["default"]));
  }
  add_comment(table_);
}

void TableWriter::write_surroundings() {
  for (const auto& both :
       {parts(TriggerRelationId, Anum_pg_trigger_tgrelid), parts(RewriteRelationId, Anum_pg_rewrite_ev_class)})
    for (const NamedObject& part : both) {
      if (part["implied"] == "true" || part["name"] == "_RETURN") continue;
      add(kTies, part["definition"]);
      add_comment(part, kGrants);
      const std::string state = part["enabled"];
      const char* verb = state == "D" ? " DISABLE " : state == "R" ? " ENABLE REPLICA " : " ENABLE ALWAYS ";
      if (state != "O") alter(kSwitches, verb + in_capitals(part.name.type) + ' ' + name_in_sql(part));
    }
  for (const NamedObject& policy : parts(PolicyRelationId, Anum_pg_policy_polrelid)) {
    add(kTies, "CREATE POLICY " + policy.name.identity +
                   (policy["permissive"] == "true" ? " AS PERMISSIVE" : " AS RESTRICTIVE") + " FOR " +
                   policy["command"] + " TO " + policy["roles"] + clause(" USING (", policy["using"], ")") +
                   clause(" WITH CHECK (", policy["with check"], ")"));
    add_comment(policy, kGrants);
  }
  if (!table_["row security"].empty()) alter(kSwitches, " ENABLE ROW LEVEL SECURITY");
  if (table_["forced row security"] == "true") alter(kSwitches, " FORCE ROW LEVEL SECURITY");
  if (const std::string identity = table_["replica identity"];
      pg::is_table(oid_) && (identity == "nothing" || identity == "full"))
    alter(kSwitches, " REPLICA IDENTITY " + in_capitals(identity));
  alter(kOwners, " OWNER TO " + pg::identifier(table_["owner"]));
  add_grants(table_, " ON " + table_.name.identity);
}

TableDefinition TableWriter::write() {
  TableDefinition definition;
  if (table_.properties.empty()) return definition;
  write_constraints();
  write_indexes();
  write_sequences();
  table_.name.type.ends_with("view") ? write_view() : write_table();
  write_surroundings();
  for (const auto& [rank, sql] : statements_)
    if (!sql.empty())
      (rank < kForeignKeys    ? definition.table
       : rank == kForeignKeys ? definition.foreign_keys
                              : definition.surroundings)
          .push_back(sql);
  for (Oid parent : parents_of(oid_)) {
    const std::string name = pg::qualified(pg::name_of(parent));
    const std::string bound = table_["partition bound"];
    definition.parents.push_back("ALTER TABLE " +
                                 (bound.empty() ? table_.name.identity + " INHERIT " + name
                                                : name + " ATTACH PARTITION " + table_.name.identity + ' ' + bound));
  }
  return definition;
}

core::Strings TableWriter::write_additions() {
  write_constraints();
  write_indexes();
  write_sequences();
  for (const pg::CatalogRow& row : pg::column_rows(oid_)) {
    const ObjectAddress address{RelationRelationId, oid_, row.form<Form_pg_attribute>()->attnum};
    if (is_left_out(address)) continue;
    const NamedObject column = reader_.object(address);
    const std::string head = " ALTER COLUMN " + name_in_sql(column);
    if (column["generated"].empty()) alter(kTable, clause(head + " SET DEFAULT ", column["default"]));
    alter(kTable, clause(head + " SET ", column["not null"]));
    const std::string identity = clause(head + " ADD", identity_clause(column));
    add(kIdentities, clause("ALTER TABLE " + table_.name.identity, identity));
  }
  core::Strings additions;
  for (auto [rank, sql] : statements_) {
    const std::string only = " ON ONLY " + table_.name.identity;
    if (const auto at = sql.find(only); rank == kIndexes && at != std::string::npos) sql.erase(at + 3, strlen(" ONLY"));
    if (!sql.empty()) additions.push_back(sql);
  }
  return additions;
}

bool comes_from_parent(const ObjectAddress& object) {
  if (object.classId != ConstraintRelationId)
    return pg::is_relation(object) && PG(get_rel_relispartition(object.objectId));
  const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
  return !constraint->conislocal || OidIsValid(constraint->conparentid);
}

}  // namespace

TableDefinition define_table(Oid table, const Selection& is_left_out) {
  return TableWriter(table, is_left_out).write();
}

core::Strings define_additions(Oid table, const Selection& is_added) {
  return TableWriter(table, [&](const ObjectAddress& part) { return !is_added(part) || comes_from_parent(part); })
      .write_additions();
}

std::string define_bare_column(Oid table, AttrNumber column) {
  return TableWriter(table, [](const ObjectAddress&) { return true; }).define_column(column);
}

std::string define_sequence(Oid sequence) {
  return creation_of(Reader(core::kForDefinition).object(pg::relation_address(sequence)));
}

std::string expression_as_sql(const std::string& tree, Oid table) {
  const pg::OwnSettings settings;
  const pg::Swap<bool> plain_names(quote_all_identifiers, false);
  const Datum text = pg::to_text(tree);
  return pg::text_of(PG(OidFunctionCall2(F_PG_GET_EXPR_PG_NODE_TREE_OID, text, ObjectIdGetDatum(table))));
}

std::vector<Oid> parents_of(Oid table) {
  std::vector<Oid> parents;
  for (const pg::CatalogRow& row : pg::catalog_rows(InheritsRelationId, {{Anum_pg_inherits_inhrelid, table}}))
    parents.push_back(row.form<Form_pg_inherits>()->inhparent);
  return parents;
}

std::string shape_of(Oid relation) {
  Reader reader(core::kForDefinition);
  const NamedObject object = reader.object(pg::relation_address(relation));
  if (object.name.type == "sequence" || object.name.type == "index") return object["definition"];
  std::map<std::string, std::string> types;
  for (const pg::CatalogRow& row : pg::column_rows(relation)) {
    core::Properties column = reader.properties(row, false);
    types[column["name"]] = column["type"];
  }
  core::Strings columns;
  for (const auto& [name, type] : types) columns.push_back(pg::identifier(name) + ' ' + type);
  return core::join(columns, ", ");
}

}  // namespace ddlrepl::catalog
