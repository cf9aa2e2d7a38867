#include "rows/new_values.hpp"

#include "babelfish/server.hpp"
#include "catalog/outbox.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/storage.hpp"
#include "statements/maintenance.hpp"

extern "C" {
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "rewrite/rewriteHandler.h"
}

namespace ddlrepl::rows {
namespace {

// The next three are plain server code, for use inside a guard.

// A type whose text names an object by what is in this node's catalogs, or a type that may hold one.
bool depends_on_catalogs(Oid type) {
  type = getBaseType(type);
  if (OidIsValid(get_element_type(type))) return depends_on_catalogs(get_element_type(type));
  return type == ACLITEMOID || type_is_rowtype(type) ||
         (type != OIDOID && type != INT4OID && IsBinaryCoercible(type, OIDOID));
}

bool differs_by_function(Oid function, void*) {
  return func_volatile(function) != PROVOLATILE_IMMUTABLE || isAnyTempNamespace(get_func_namespace(function));
}

// Whether an expression may give another value on another node. The server's own stable casts do not count: they
// depend only on settings and the clock, and replay has the same ones.
bool differs(Node* node, void* context) {
  if (node == nullptr) return false;
  if (IsA(node, SQLValueFunction) || IsA(node, NextValueExpr)) return true;
  if (IsA(node, Var)) return castNode(Var, node)->varattno < 0;
  if (IsA(node, Const)) return false;
  if (IsA(node, RelabelType) && exprType(node) != exprType(reinterpret_cast<Node*>(castNode(RelabelType, node)->arg)) &&
      depends_on_catalogs(exprType(node)) !=
          depends_on_catalogs(exprType(reinterpret_cast<Node*>(castNode(RelabelType, node)->arg))))
    return true;
  bool cast = false;
  if (auto* call = AS(FuncExpr, node); call != nullptr && call->args != NIL)
    cast = (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST) &&
           call->funcid < FirstNormalObjectId &&
           !depends_on_catalogs(exprType(static_cast<Node*>(linitial(call->args))));
  if (auto* conversion = AS(CoerceViaIO, node))
    cast = !depends_on_catalogs(exprType(reinterpret_cast<Node*>(conversion->arg)));
  if (!(cast && !depends_on_catalogs(exprType(node))) && check_functions_in_node(node, differs_by_function, nullptr))
    return true;
  return pg::compat::walk(node, differs, context);
}

bool conversion_differs(const pg::OpenRelation& table, const AlterTableCmd* command) {
  const auto* column = AS(ColumnDef, command->def);
  return pg::guarded([&] {
    const AttrNumber number = get_attnum(RelationGetRelid(table.get()), command->name);
    const Oid type = LookupTypeNameOid(nullptr, column->typeName, true);
    if (number <= 0 || !OidIsValid(type)) return false;  // the statement will say so
    Node* value = reinterpret_cast<Node*>(
        makeVar(1, number, get_atttype(RelationGetRelid(table.get()), number), -1, InvalidOid, 0));
    ParseState* state = make_parsestate(nullptr);
    if (column->raw_default != nullptr) {
      addNSItemToQuery(state, addRangeTableEntryForRelation(state, table.get(), AccessShareLock, nullptr, false, true),
                       false, true, true);
      value =
          transformExpr(state, static_cast<Node*>(copyObjectImpl(column->raw_default)), EXPR_KIND_ALTER_COL_TRANSFORM);
    }
    return differs(
        coerce_to_target_type(state, value, exprType(value), type, -1, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1),
        nullptr);
  });
}

std::optional<std::string> missing_value(const pg::OpenRelation& table, AttrNumber number) {
  bool null = true;
  const Datum value = PG(getmissingattr(RelationGetDescr(table.get()), number, &null));
  if (null) return std::nullopt;
  pg::Settings settings;
  settings.force("DateStyle", "ISO");
  settings.force("extra_float_digits", "3");
  return pg::text_of(value, TupleDescAttr(RelationGetDescr(table.get()), number - 1)->atttypid);
}

}  // namespace

NewValues::NewValues(AlterTableStmt* statement) : statement_(statement) {
  if (!pg::has_subcommand(reinterpret_cast<Node*>(statement), {AT_AlterColumnType})) return;
  // The statement's own first step: the same lock, after the same privilege check.
  const Oid table = PG(AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds)));
  if (!OidIsValid(table)) return;
  const pg::OpenRelation open(table, NoLock);
  for (const AlterTableCmd* command : pg::items<AlterTableCmd>(statement->cmds))
    if (command->subtype == AT_AlterColumnType && conversion_differs(open, command))
      for (Oid member : pg::with_descendants(table))
        converted_[member] = "the new value of column " + pg::quoted(command->name) + " is not immutable";
}

void NewValues::note_column(Oid table, AttrNumber column) {
  columns_.push_back({table, column, pg::compat::file_of(pg::OpenRelation(table, NoLock).get())});
}

void NewValues::decide_column(const NewColumn& column, std::map<Oid, std::string>& resent,
                              core::SchemaChange& change) const {
  const pg::OpenRelation table(column.table, NoLock);
  if (table->rd_rel->relkind != RELKIND_RELATION) return;
  const auto* attribute = TupleDescAttr(RelationGetDescr(table.get()), column.number - 1);
  if (attribute->attgenerated != '\0' || table->rd_rel->relpersistence == RELPERSISTENCE_TEMP) return;
  const std::string name = NameStr(attribute->attname);
  const auto commands = pg::items<AlterTableCmd>(statement_->cmds);
  const bool default_replaced = std::any_of(commands.begin(), commands.end(), [&](const AlterTableCmd* command) {
    return command->subtype == AT_ColumnDefault && name == command->name;
  });
  Node* value = attribute->attidentity != '\0' ? nullptr : PG(build_column_default(table.get(), column.number));
  if (attribute->attidentity == '\0' && !default_replaced && !PG(differs(value, nullptr))) return;
  const bool rewritten = pg::compat::file_of(table.get()) != column.file;
  if (attribute->attidentity != '\0' && !rewritten) return;  // a later subcommand made it one, and gave it no values

  const std::string reason = "the value of new column " + pg::quoted(name) + " is not immutable";
  if (rewritten || table->rd_rel->reloftype != InvalidOid || !babelfish::survives_as_text(attribute->atttypid)) {
    resent[column.table] = reason;
    // Even for an empty table the server evaluates a default that is not volatile.
    if (value != nullptr && !PG(contain_volatile_functions(value))) change.fills.emplace(name, std::nullopt);
    return;
  }
  const auto fill = missing_value(table, column.number);
  if (change.fills.emplace(name, fill).first->second != fill) resent[column.table] = reason;
}

std::map<Oid, std::string> NewValues::decide(const catalog::Effects& effects, const catalog::Publications& publications,
                                             core::SchemaChange& change) const {
  std::map<Oid, std::string> resent = converted_;
  for (const NewColumn& column : columns_) {
    decide_column(column, resent, change);
    for (const catalog::Publication& publication : publications)
      if (publication.captures && !publication.all_tables &&
          PG(pg::compat::has_column_list(publication.oid, column.table)))
        pg::report(WARNING,
                   {.sqlstate = ERRCODE_WARNING,
                    .text = "publication " + pg::quoted(publication.name) + " leaves out the values of new column " +
                            pg::quoted(PG(get_attname(column.table, column.number, false))),
                    .hint = "Add it to the column list before you write to it.",
                    .detail = "Subscribers get the column, and fill it with its default."});
  }
  if (resent.empty()) return resent;
  // Rows of a partition may travel under the name of the partitioned table.
  for (const NewColumn& column : columns_)
    if (PG(get_rel_relkind(column.table)) == RELKIND_PARTITIONED_TABLE)
      for (Oid member : pg::with_descendants(column.table)) resent.emplace(member, resent.begin()->second);
  // The server checks a foreign key again when its type changes, and on the subscriber the keys would be missing.
  for (const ObjectAddress& object : effects.created) {
    if (object.classId != ConstraintRelationId) continue;
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
    if (constraint != nullptr && resent.count(constraint->confrelid) > 0)
      resent.emplace(constraint->conrelid, "it references " + pg::quoted(pg::name_of(constraint->confrelid).text()));
  }
  return resent;
}

void refuse_generated_oids(const catalog::Effects& effects) {
  for (const ObjectAddress& object : effects.created) {
    if (object.classId != AttrDefaultRelationId ||
        PG(get_attgenerated(object.objectId, static_cast<AttrNumber>(object.objectSubId))) !=
            ATTRIBUTE_GENERATED_STORED ||
        PG(get_rel_persistence(object.objectId)) != RELPERSISTENCE_PERMANENT)
      continue;
    const pg::OpenRelation table(object.objectId, NoLock);
    Bitmapset* columns = nullptr;
    PG(pull_varattnos(build_column_default(table.get(), object.objectSubId), 1, &columns));
    if (PG(bms_is_member(TableOidAttributeNumber - FirstLowInvalidHeapAttributeNumber, columns)))
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot replicate a generated column that uses tableoid",
                .hint = "Fill a plain column from a trigger instead.",
                .detail = "Subscribers compute generated columns themselves, and the table has another OID there."});
  }
}

bool may_resend(Oid table, const core::TableChange& entry, const catalog::Publications& publications) {
  for (const catalog::Publication& publication : publications) {
    if (!core::contains(entry.covered_by, publication.name)) continue;
    if (publication.captures && publication.deletes) continue;
    if (publication.captures && entry.join != core::Join::unchanged) continue;  // it brings the first rows
    const auto members = pg::with_descendants(table);
    const bool empty = std::none_of(members.begin(), members.end(), has_rows);
    const std::string subject = "the rows of table " + pg::quoted(entry.name.text());
    if (publication.captures && empty) return false;
    if (publication.captures)
      pg::fail(
          {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
           .text = "cannot send " + subject + " again through publication " + pg::quoted(publication.name),
           .hint = "Add the column without a default and fill it with UPDATE, or make the publication publish deletes.",
           .detail = "The publication leaves out deletes, so its subscribers may hold rows that would be lost."});
    if (!empty)
      pg::report(WARNING, {.sqlstate = ERRCODE_WARNING,
                           .text = "publication " + pg::quoted(publication.name) + " will carry " + subject +
                                   " again, as inserts",
                           .hint = "Empty the table on its subscribers first, or call ddlrepl.publish for it."});
  }
  return !entry.covered_by.empty();
}

void resend(const std::map<Oid, std::string>& tables, const core::Event& announcement,
            const catalog::Publications& publications) {
  if (tables.empty()) return;
  std::vector<statements::Maintenance> rebuilt;
  for (const auto& [table, reason] : tables) {
    rebuilt.emplace_back(table);
    const uint64 count = reinsert_rows(table);
    if (count > 0)
      pg::report(NOTICE, {.sqlstate = ERRCODE_SUCCESSFUL_COMPLETION,
                          .text = "sending " + std::to_string(count) + (count == 1 ? " row" : " rows") + " of table " +
                                  pg::quoted(pg::name_of(table).text()) + " to subscribers, because " + reason});
  }
  core::Event close =
      catalog::start_bookkeeping("end of the rows of event " + std::to_string(announcement.id), core::RowsEnd{});
  close.context.publications = catalog::audience_of(announcement);
  catalog::send(close, publications);
  for (const statements::Maintenance& indexes : rebuilt) indexes.send_effects(publications);
}

}  // namespace ddlrepl::rows
