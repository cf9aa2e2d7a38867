#include "babelfish/translate/routines/local_tables.hpp"

#include "babelfish/translate/objects.hpp"
#include "pg/columns.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "commands/tablecmds.h"
}

namespace ddlrepl::translate::routines {
namespace {

std::vector<FormData_pg_attribute> attributes_of(Oid relation) {
  return pg::columns_of(pg::OpenRelation(relation, AccessShareLock));
}

List* columns_like(Oid relation) {
  List* columns = NIL;
  for (const FormData_pg_attribute& attribute : attributes_of(relation)) {
    ColumnDef* column =
        PG(makeColumnDef(NameStr(attribute.attname), attribute.atttypid, attribute.atttypmod, attribute.attcollation));
    column->identity = attribute.attidentity;
    column->generated = attribute.attgenerated;
    columns = PG(lappend(columns, column));
  }
  return columns;
}

bool is_key(const Constraint* constraint) {
  return constraint->contype == CONSTR_PRIMARY || constraint->contype == CONSTR_UNIQUE;
}

// Babelfish's grammar gives each column of a key with its direction.
core::Strings columns_of_key(const Constraint* key) {
  core::Strings names;
  for (Node* column : pg::items<Node>(key->keys))
    names.push_back(in_lower_case(IsA(column, IndexElem) ? AS(IndexElem, column)->name : strVal(column)));
  return names;
}

std::string identity_options(const Constraint* identity) {
  const auto option = [&](const char* name) {
    DefElem* found = pg::option_named(identity->options, name);
    return found == nullptr ? 1 : PG(defGetInt64(found));
  };
  const std::string start = std::to_string(option("start"));
  return "(START WITH " + start + " INCREMENT BY " + std::to_string(option("increment")) +
         (option("increment") > 0 ? " MINVALUE " : " MAXVALUE ") + start + ')';
}

}  // namespace

Oid relation_of_table_type(Oid type) {
  const Oid relation = PG(get_typ_typrelid(type));
  if (!OidIsValid(relation) || !layers_of_views(relation)) give_up("this table type");
  return relation;
}

std::string short_name_of(const core::QualifiedName& routine) { return 'r' + digest(pg::qualified(routine)); }

// Its callers and the routines that it calls may have tables of the same name.
std::string LocalTables::temporary_name(const std::string& name) const {
  return "pg_temp." + derived_name(name, ' ' + short_name_of(analyzer_.source().name));
}

Oid LocalTables::add_stand_in(const Table& table, List* columns) {
  static std::uint64_t count = 0;
  if (find(table.name) != nullptr) give_up("a second definition of " + table.name);
  const std::string name = "stand_in_" + std::to_string(MyProcPid) + '_' + std::to_string(++count);
  const pg::Role maker(store::extension_owner());
  const Oid oid = pg::guarded([&] {
    CreateStmt* create = makeNode(CreateStmt);
    create->relation = makeRangeVar(pstrdup(store::kSchema), pstrdup(name.c_str()), -1);
    create->tableElts = columns;
    const Oid made = DefineRelation(create, RELKIND_FOREIGN_TABLE, InvalidOid, nullptr, nullptr).objectId;
    CommandCounterIncrement();
    return made;
  });
  analyzer_.name_relation(table.name, oid);
  tables_[oid] = table;
  return oid;
}

void LocalTables::add_readable(const std::string& name, Oid like, const std::string& sql) {
  add_stand_in({name, sql, false}, columns_like(like));
}

void LocalTables::add_like(const std::string& name, Oid like) {
  const std::string sql = temporary_name(name);
  add_stand_in({name, sql, true}, columns_like(like));
  creation_.push_back("CREATE TEMPORARY TABLE " + sql + " (LIKE " + pg::qualified(pg::name_of(like)) +
                      " INCLUDING ALL);");
  temporary_.push_back(sql);
}

// `rules` has what follows the type of a column.
void LocalTables::create(Oid stand_in, const std::map<std::string, std::string>& rules) {
  core::Strings columns;
  for (const FormData_pg_attribute& attribute : attributes_of(stand_in)) {
    const Type type = type_of(attribute.atttypid, attribute.atttypmod);
    if (type.family == Family::opaque || type.is_rowversion) give_up("a temporary column of type " + type.name());
    const auto found = rules.find(NameStr(attribute.attname));
    columns.push_back(pg::identifier(NameStr(attribute.attname)) + ' ' + type.sql() +
                      (type.is_string() ? Translator(support_).collate(attribute.attcollation) : "") +
                      (found == rules.end() ? "" : found->second));
  }
  const std::string& sql = tables_.at(stand_in).sql;
  creation_.push_back("CREATE TEMPORARY TABLE " + sql + " (" + core::join(columns, ", ") + ");");
  temporary_.push_back(sql);
}

std::string LocalTables::rules_of(Oid stand_in, const ColumnDef* column, const std::string& text) {
  std::string sql;
  for (const Constraint* rule : pg::items<Constraint>(column->constraints)) {
    if (rule->contype == CONSTR_NOTNULL) {
      sql += " NOT NULL";
    } else if (rule->contype == CONSTR_IDENTITY) {
      sql += " GENERATED ALWAYS AS IDENTITY " + identity_options(rule);
    } else if (rule->contype == CONSTR_DEFAULT) {
      const auto attribute = attributes_of(stand_in).at(PG(get_attnum(stand_in, column->colname)) - 1);
      Node* value = analyzer_.expression(rule->raw_expr, text);
      sql += " DEFAULT " + Translator(support_).stored_value(analyzer_.assigned(value, attribute.atttypid, -1));
    } else if (rule->contype != CONSTR_NULL && !is_key(rule)) {
      give_up("a check or a computed column in a temporary table");
    }
  }
  return sql;
}

void LocalTables::add_key(Oid stand_in, const core::Strings& columns, core::Strings& statements) {
  const std::vector<FormData_pg_attribute> attributes = attributes_of(stand_in);
  core::Strings keys;
  for (const std::string& name : columns) {
    const FormData_pg_attribute& attribute = attributes.at(PG(get_attnum(stand_in, name.c_str())) - 1);
    const Term column{pg::identifier(name), type_of(attribute.atttypid)};
    keys.push_back(Translator(support_).sort_key(column, attribute.attcollation));
  }
  statements.push_back("CREATE UNIQUE INDEX ON " + tables_.at(stand_in).sql + " (" + core::join(keys, ", ") +
                       ") NULLS NOT DISTINCT;");
}

void LocalTables::add_defined(const std::string& name, const CreateStmt* definition, const std::string& text) {
  std::vector<const ColumnDef*> columns;
  std::vector<std::pair<const Constraint*, core::Strings>> keys;
  List* bare_columns = NIL;
  for (Node* element : pg::items<Node>(definition->tableElts)) {
    if (const auto* key = AS(Constraint, element); key != nullptr && is_key(key)) {
      keys.emplace_back(key, columns_of_key(key));
      continue;
    }
    auto* column = AS(ColumnDef, element);
    if (column == nullptr || column->typeName == nullptr) give_up("a check or a computed column in a temporary table");
    column->colname = PG(pstrdup(in_lower_case(column->colname).c_str()));
    columns.push_back(column);
    auto* bare = static_cast<ColumnDef*>(PG(copyObjectImpl(column)));
    bare->constraints = NIL;
    for (const Constraint* rule : pg::items<Constraint>(column->constraints)) {
      if (rule->contype == CONSTR_IDENTITY) bare->identity = ATTRIBUTE_IDENTITY_ALWAYS;
      if (is_key(rule)) keys.emplace_back(rule, core::Strings{column->colname});
    }
    bare_columns = PG(lappend(bare_columns, bare));
  }
  Oid stand_in = InvalidOid;
  analyzer_.in_tsql([&] { stand_in = add_stand_in({name, temporary_name(name), true}, bare_columns); });

  std::map<std::string, std::string> rules;
  for (const ColumnDef* column : columns) rules[column->colname] = rules_of(stand_in, column, text);
  core::Strings indexes;
  for (const auto& [key, names] : keys) {
    for (const std::string& column : key->contype == CONSTR_PRIMARY ? names : core::Strings())
      if (rules[column].find(" NOT NULL") == std::string::npos) rules[column] += " NOT NULL";
    add_key(stand_in, names, indexes);
  }
  create(stand_in, rules);
  std::ranges::move(indexes, std::back_inserter(creation_));
}

void LocalTables::add_for_result(const std::string& name, const Query* query) {
  List* columns = NIL;
  for (const TargetEntry* entry : pg::items<TargetEntry>(query->targetList)) {
    if (entry->resjunk) continue;
    const Node* value = node_of(entry->expr);
    const std::string column = in_lower_case(pg::str(entry->resname));
    columns =
        PG(lappend(columns, makeColumnDef(column.c_str(), exprType(value), exprTypmod(value), exprCollation(value))));
  }
  create(add_stand_in({name, temporary_name(name), true}, columns), {});
}

const LocalTables::Table* LocalTables::find(Oid stand_in) const {
  const auto found = tables_.find(stand_in);
  return found == tables_.end() ? nullptr : &found->second;
}

core::Strings LocalTables::removal() const {
  return temporary_.empty() ? core::Strings() : core::Strings{"DROP TABLE " + core::join(temporary_, ", ") + ';'};
}

}  // namespace ddlrepl::translate::routines
