#include "rows/new_values.hpp"

#include "catalog/listings.hpp"
#include "dialect/dialect.hpp"
#include "pg/columns.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/settings.hpp"
#include "rows/storage.hpp"

extern "C" {
#include "commands/tablecmds.h"
#include "rewrite/rewriteHandler.h"
}

namespace ddlrepl::rows {
namespace {

using Fill = std::optional<std::string>;

Fill fill_of(Datum value, bool null, Oid type) {
  if (null) return std::nullopt;
  pg::Settings settings;
  settings.force("DateStyle", "ISO");
  settings.force("extra_float_digits", "3");
  return pg::text_of(value, type);
}

Fill missing_value(const pg::OpenRelation& table, AttrNumber number) {
  bool null = true;
  const Datum value = PG(getmissingattr(RelationGetDescr(table.get()), number, &null));
  return fill_of(value, null, TupleDescAttr(RelationGetDescr(table.get()), number - 1)->atttypid);
}

Fill value_in_first_row(const pg::OpenRelation& table, AttrNumber number) {
  Fill fill;
  for_each_row(table, [&](TupleTableSlot* row) {
    fill = fill_of(row->tts_values[number - 1], row->tts_isnull[number - 1],
                   TupleDescAttr(row->tts_tupleDescriptor, number - 1)->atttypid);
    return false;
  });
  return fill;
}

// Refuses a statement that is sure to send too much, before it has rewritten anything.
void check_limit_early(const AlterTableStmt* statement, const pg::OpenRelation& table) {
  const Oid oid = RelationGetRelid(table.get());
  const auto publications = catalog::publications();
  if (table->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED &&
      pg::has_subcommand(reinterpret_cast<const Node*>(statement), {AT_SetLogged}) &&
      !catalog::subject_for(pg::relation_address(oid), core::Action::changed, *publications).audience.empty())
    return check_resend_limit(stored_bytes(oid), oid, "it has become logged");
  const auto reason = foresee_resend(statement, table);
  if (!reason) return;
  int64 bytes = 0;
  for (Oid member : altered_tables(statement, oid))
    if (!catalog::table_entry(member, *publications).covered_by.empty()) bytes += stored_bytes(member);
  check_resend_limit(bytes, oid, *reason);
}

void warn_of_column_lists(Oid table, AttrNumber column, const catalog::Publications& publications) {
  for (const catalog::Publication& publication : publications)
    if (publication.is_partial() && publication.publishes(table) &&
        core::contains(catalog::unsent_columns(publication, table), PG(get_attname(table, column, false))))
      pg::report(WARNING,
                 {.sqlstate = ERRCODE_WARNING,
                  .text = "publication " + pg::quoted(publication.name) + " leaves out the values of new column " +
                          pg::quoted(PG(get_attname(table, column, false))),
                  .hint = "Add it to the column list, or replace the list with ddlrepl.hide_columns.",
                  .detail = "Subscribers get the column, with nulls in it."});
}

// Subscribers compute a generated column themselves, even for rows that are sent.
void add_generated_columns(const catalog::Effects& effects, std::map<Oid, Need>& needs) {
  for (const GeneratedColumn& column : new_generated_columns(effects))
    if (sameness_of(column.expression) != Sameness::same) core::add_all(needs[column.table].generated, {column.name});
}

// The server checks a foreign key again when its type changes, and on the subscriber the keys would be missing.
void add_referencing_tables(const catalog::Effects& effects, std::map<Oid, Need>& needs) {
  for (const ObjectAddress& object : effects.created) {
    if (object.classId != ConstraintRelationId) continue;
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
    const auto referenced = constraint == nullptr ? needs.end() : needs.find(constraint->confrelid);
    if (referenced != needs.end() && referenced->second.sameness != Sameness::same)
      needs[constraint->conrelid].raise(referenced->second.sameness,
                                        "it references " + pg::quoted(pg::name_of(constraint->confrelid).text()));
  }
}

}  // namespace

core::Strings doubtful_generated_columns(Oid table) {
  core::Strings names;
  const pg::OpenRelation open(table, AccessShareLock);
  for (const FormData_pg_attribute& column : pg::columns_of(open))
    if (column.attgenerated == ATTRIBUTE_GENERATED_STORED &&
        sameness_of(PG(build_column_default(open.get(), column.attnum))) != Sameness::same)
      names.emplace_back(NameStr(column.attname));
  return names;
}

NewValues::NewValues(AlterTableStmt* statement) : statement_(statement) {
  Node* tree = reinterpret_cast<Node*>(statement);
  if (!pg::has_subcommand(tree, {AT_AlterColumnType}) &&
      !(has_resend_limit() && pg::has_subcommand(tree, {AT_AddColumn, AT_SetLogged})))
    return;
  // The statement's own first step: the same lock, after the same privilege check.
  const Oid table = PG(AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds)));
  if (!pg::is_table(table)) return;
  const pg::OpenRelation open(table, NoLock);
  conversions_ = conversions_of(statement, open);
  if (has_resend_limit()) check_limit_early(statement, open);
}

void NewValues::note_column(Oid table, AttrNumber column) {
  columns_.push_back({table, column, pg::compat::file_of(pg::OpenRelation(table, NoLock).get())});
}

void NewValues::decide_column(const NewColumn& column, std::map<Oid, Need>& needs, core::SchemaChange& change) const {
  const pg::OpenRelation table(column.table, NoLock);
  if (table->rd_rel->relkind != RELKIND_RELATION) return;
  const FormData_pg_attribute attribute = *TupleDescAttr(RelationGetDescr(table.get()), column.number - 1);
  if (attribute.attgenerated != '\0' || table->rd_rel->relpersistence == RELPERSISTENCE_TEMP) return;
  const std::string name = NameStr(attribute.attname);
  const bool is_identity = attribute.attidentity != '\0';
  const bool default_replaced = std::ranges::any_of(pg::items<AlterTableCmd>(statement_->cmds), [&](auto* command) {
    return command->subtype == AT_ColumnDefault && name == command->name;
  });
  Node* value = is_identity ? nullptr : PG(build_column_default(table.get(), column.number));
  const Sameness sameness = is_identity || default_replaced ? Sameness::different : sameness_of(value);
  if (sameness == Sameness::same) return;
  const bool rewritten = pg::compat::file_of(table.get()) != column.file;
  if (is_identity && !rewritten) return;  // A later subcommand made it one, and gave it no values.

  const auto need_rows = [&](Sameness level) {
    needs[column.table].raise(level, reason_for_new_column(name));
    if (level == Sameness::doubtful) needs[column.table].doubted.push_back(name);
  };
  const bool can_fill =
      table->rd_rel->reloftype == InvalidOid && dialect::current().survives_as_text(attribute.atttypid);
  if (!can_fill || (rewritten && sameness == Sameness::different)) {
    need_rows(sameness);
    // Even for an empty table the server evaluates a default that is not volatile.
    if (sameness == Sameness::different && value != nullptr && !PG(contain_volatile_functions(value)))
      change.fills.emplace(name, std::nullopt);
    return;
  }
  // The server evaluates an immutable default only once, even for a rewrite.
  if (rewritten && !has_rows(column.table)) return;
  const Fill fill = rewritten ? value_in_first_row(table, column.number) : missing_value(table, column.number);
  if (change.fills.emplace(name, fill).first->second != fill) need_rows(Sameness::different);
}

// Rows of a partition may travel under the name of the partitioned table.
void NewValues::spread_to_parents(std::map<Oid, Need>& needs) const {
  Need strongest;
  for (const auto& [table, need] : needs) strongest.raise(need.sameness, need.reason);
  if (strongest.sameness == Sameness::same) return;
  for (const NewColumn& column : columns_)
    if (PG(get_rel_relkind(column.table)) == RELKIND_PARTITIONED_TABLE)
      for (Oid member : pg::with_descendants(column.table)) needs[member].raise(strongest.sameness, strongest.reason);
}

core::Strings NewValues::changed_columns() const {
  core::Strings names;
  for (const Conversion& conversion : conversions_)
    if (!conversion.keeps_text) names.push_back(conversion.column);
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement_->cmds))
    if (command->subtype == AT_DropColumn) names.emplace_back(command->name);
  return names;
}

std::map<Oid, Need> NewValues::decide(const catalog::Effects& effects, const catalog::Publications& publications,
                                      core::SchemaChange& change) const {
  std::map<Oid, Need> needs;
  const core::Strings changed = changed_columns();
  if (const Oid table = changed.empty() ? InvalidOid : pg::find_relation(statement_->relation); pg::is_table(table))
    for (Oid member : altered_tables(statement_, table)) needs[member].changed = changed;
  for (auto& [table, need] : needs) {
    for (const Conversion& conversion : conversions_) {
      need.raise(conversion.sameness, conversion.reason());
      if (conversion.sameness == Sameness::doubtful) need.doubted.push_back(conversion.column);
    }
  }
  for (const NewColumn& column : columns_) {
    decide_column(column, needs, change);
    warn_of_column_lists(column.table, column.number, publications);
  }
  spread_to_parents(needs);
  if (!needs.empty()) add_referencing_tables(effects, needs);
  add_generated_columns(effects, needs);
  return needs;
}

}  // namespace ddlrepl::rows
