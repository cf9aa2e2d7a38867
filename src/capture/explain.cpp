// ddlrepl.explain: says what would become of statements, from their parse trees and the catalogs alone.

#include "catalog/subjects.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/forecast.hpp"
#include "rows/sending.hpp"
#include "rows/settings.hpp"
#include "rows/storage.hpp"
#include "statements/operations.hpp"

extern "C" {
#include "funcapi.h"
#include "utils/tuplestore.h"
}

namespace ddlrepl::capture {
namespace {

using catalog::Publication;
using catalog::Publications;
using core::StatementClass;

struct Forecast {
  std::string outcome;
  std::string reason{};
  core::PublicationNames publications{};
  std::vector<Oid> resent{};
  int64 bytes = 0;
};

core::PublicationNames capturing(const Publications& publications,
                                 const std::function<bool(const Publication&)>& takes) {
  core::PublicationNames names;
  for (const Publication& publication : publications)
    if (publication.captures && takes(publication)) names.push_back(publication.name);
  return names;
}

Forecast sent_to(core::PublicationNames publications) {
  if (publications.empty()) return {.outcome = "local", .reason = "no publication has it in its scope"};
  return {.outcome = "sent", .publications = std::move(publications)};
}

Forecast missing_object() { return {.outcome = "unknown", .reason = "it names an object that does not exist yet"}; }

// A part of a table, such as a column or a trigger, belongs to the table's owner.
void require_ownership(const catalog::Subject& subject) {
  const ObjectAddress object =
      OidIsValid(subject.place.table) ? pg::relation_address(subject.place.table) : subject.address;
  if (!is_objectclass_supported(object.classId) || get_object_attnum_owner(object.classId) == InvalidAttrNumber) return;
  const pg::OpenRelation catalog(object.classId, AccessShareLock);
  HeapTuple row = PG(get_catalog_object_by_oid(catalog.get(), get_object_attnum_oid(object.classId), object.objectId));
  const pg::Field owner = row == nullptr ? pg::Field() : catalog.field(row, get_object_attnum_owner(object.classId));
  if (owner && !PG(has_privs_of_role(GetUserId(), DatumGetObjectId(*owner))))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "must be owner of " + pg::str(PG(getObjectDescription(&object, false))),
              .hint = "Call ddlrepl.explain as the role that would run the statement."});
}

Forecast for_new_relation(const RangeVar* name, const Publications& publications) {
  if (name->relpersistence == RELPERSISTENCE_TEMP || pg::str(name->schemaname) == "pg_temp")
    return {.outcome = "local", .reason = "it is temporary"};
  if (name->schemaname != nullptr && !OidIsValid(pg::find_schema(name->schemaname))) return missing_object();
  const Oid schema = PG(RangeVarGetCreationNamespace(name));
  if (PG(isTempNamespace(schema))) return {.outcome = "local", .reason = "it is temporary"};
  if (!DatumGetBool(
          PG(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema), CStringGetTextDatum("CREATE")))))
    PG(aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA, get_namespace_name(schema)));
  return sent_to(capturing(publications, [&](const Publication& one) { return one.in_scope({schema}); }));
}

// The tables that would enter a publication, or become logged in one.
void add_entering(Node* tree, const Publications& publications, Forecast& forecast) {
  const statements::Moves moves = statements::operations_for(tree).moves(tree);
  const bool becomes_logged = pg::has_subcommand(tree, {AT_SetLogged});
  for (const RangeVar* name : moves.tables) {
    const Oid top = pg::find_relation(name);
    if (!pg::is_table(top)) continue;
    require_ownership(catalog::subject_for(pg::relation_address(top), core::Action::changed, publications));
    catalog::Place place{PG(get_rel_namespace(top)), top};
    if (moves.new_schema != nullptr) place.schema = pg::find_schema(moves.new_schema);
    const Oid parent = moves.attached == nullptr ? InvalidOid : pg::find_relation(AS(AlterTableStmt, tree)->relation);
    for (Oid table : rows::storing_tables(top)) {
      if (!becomes_logged && PG(get_rel_persistence(table)) != RELPERSISTENCE_PERMANENT) continue;
      const core::PublicationNames gained = capturing(publications, [&](const Publication& one) {
        return !one.covers(table) && (one.in_scope(place) || (OidIsValid(parent) && one.covers(parent)));
      });
      if (gained.empty()) continue;
      core::add_all(forecast.publications, gained);
      forecast.outcome = "sent";
      forecast.reason = becomes_logged ? "it becomes logged" : "it enters a publication";
      forecast.resent.push_back(table);
    }
  }
}

std::vector<Oid> referencing_tables(Oid table, const std::vector<rows::Conversion>& conversions) {
  std::vector<Oid> tables;
  for (const rows::Conversion& conversion : conversions)
    for (const std::string& oid : pg::query_column(
             "SELECT conrelid FROM pg_constraint JOIN pg_attribute ON attrelid = confrelid AND attnum = ANY (confkey) "
             "WHERE confrelid = $1::oid AND attname = $2::name",
             {std::to_string(table), conversion.column}))
      tables.push_back(pg::to_oid(oid));
  return tables;
}

int64 bytes_of(const std::vector<Oid>& tables) {
  int64 bytes = 0;
  for (Oid table : tables) bytes += rows::stored_bytes(table);
  return bytes;
}

// The tables that would get values that a subscriber may not be able to compute.
void add_new_values(const AlterTableStmt* statement, const Publications& publications, Forecast& forecast) {
  const Oid top = pg::find_relation(statement->relation);
  if (!pg::is_table(top)) return;
  const pg::OpenRelation open(top, AccessShareLock);
  const std::vector<rows::Conversion> conversions = rows::conversions_of(statement, open);
  const auto doubtful = std::ranges::find(conversions, rows::Sameness::doubtful, &rows::Conversion::sameness);
  const std::optional<std::string> certain = rows::foresee_resend(statement, open);
  if (!certain && doubtful == conversions.end()) return;

  std::set<Oid> affected;
  for (Oid table : rows::altered_tables(statement, top)) {
    affected.insert(table);
    for (Oid referencing : referencing_tables(table, conversions)) affected.insert(referencing);
  }
  std::vector<Oid> tables;
  std::ranges::copy_if(affected, std::back_inserter(tables), [&](Oid table) {
    return PG(get_rel_relkind(table)) == RELKIND_RELATION &&
           !catalog::table_entry(table, publications).covered_by.empty();
  });
  if (tables.empty()) return;
  forecast.reason = certain ? *certain : doubtful->reason();
  const auto is_safe = [&](Oid table) { return rows::is_safe_to_resend(table, publications); };
  if (!certain && (!std::ranges::all_of(tables, is_safe) || rows::exceeds_resend_limit(bytes_of(tables)))) {
    forecast.reason += ", so a checksum is sent";
    return;
  }
  forecast.resent = tables;
  for (const Publication& publication : publications) {
    const auto loses_rows = [&](Oid table) { return publication.covers(table) && rows::stored_bytes(table) > 0; };
    if (!publication.captures || publication.deletes || std::ranges::none_of(tables, loses_rows)) continue;
    forecast.outcome = "refused";
    forecast.reason += ", and publication " + pg::quoted(publication.name) + " leaves out deletes";
  }
}

Forecast for_existing(Node* tree, const statements::Objects& objects, const Publications& publications) {
  core::PublicationNames audience;
  for (const ObjectAddress& object : objects) {
    const catalog::Subject subject = catalog::subject_for(object, core::Action::changed, publications);
    if (!subject.exists) return missing_object();
    if (!IsA(tree, GrantStmt)) require_ownership(subject);
    core::add_all(audience, subject.audience);
  }
  Forecast forecast = sent_to(audience);
  if (const auto* alter = AS(AlterTableStmt, tree)) add_new_values(alter, publications, forecast);
  if (forecast.resent.empty()) add_entering(tree, publications, forecast);
  forecast.bytes = bytes_of(forecast.resent);
  if (forecast.outcome == "sent" && rows::exceeds_resend_limit(forecast.bytes)) {
    forecast.outcome = "refused";
    forecast.reason += ", and the rows exceed ddlrepl.max_resend_size";
  }
  return forecast;
}

// The relation that the statement creates, if it creates one.
const RangeVar* new_relation_of(Node* tree) {
  const auto* select = AS(SelectStmt, tree);
  while (select != nullptr && select->op != SETOP_NONE) select = select->larg;
  if (select != nullptr) return select->intoClause == nullptr ? nullptr : select->intoClause->rel;
  const bool is_relation =
      IsA(tree, CreateStmt) || IsA(tree, CreateTableAsStmt) || IsA(tree, ViewStmt) || IsA(tree, CreateSeqStmt);
  return is_relation ? statements::operations_for(tree).new_name(tree) : nullptr;
}

Forecast for_schema_change(Node* tree, const Publications& publications) {
  const auto* create = AS(CreateStmt, tree);
  const bool is_partition = create != nullptr && create->partbound != nullptr;
  if (const RangeVar* name = new_relation_of(tree); name != nullptr && !is_partition)
    return for_new_relation(name, publications);
  statements::Objects objects = statements::named_objects(tree);
  if (objects.empty())
    for (const RangeVar* table : statements::operations_for(tree).checked_tables(tree))
      objects.push_back(pg::relation_address(pg::find_relation(table)));
  if (!objects.empty()) return for_existing(tree, objects, publications);
  Forecast forecast = sent_to(capturing(publications, [](const Publication& one) { return one.all_tables; }));
  if (catalog::has_partial_scope(publications)) {
    forecast.outcome = "unknown";
    forecast.reason = "whether it is in a publication's scope is known only when it has run";
  }
  return forecast;
}

Forecast forecast_for(Node* tree, const Publications& publications) {
  if (IsA(tree, DoStmt) || IsA(tree, CallStmt) || IsA(tree, ExecuteStmt) || IsA(tree, ExplainStmt))
    return {.outcome = "unknown", .reason = "it would have to be run"};
  const StatementClass kind = new_relation_of(tree) != nullptr ? StatementClass::schema : statements::class_of(tree);
  const bool is_ddl = kind != StatementClass::other || PG(GetCommandLogLevel(tree)) == LOGSTMT_DDL;
  if (!is_ddl || IsA(tree, TruncateStmt)) return {.outcome = "not DDL"};
  if (kind != StatementClass::schema && kind != StatementClass::role && kind != StatementClass::database)
    return {.outcome = "local", .reason = "statements of this kind are never sent"};
  if (pg::setting("ddlrepl.capture") == "off") return {.outcome = "local", .reason = "ddlrepl.capture is off"};
  if (kind == StatementClass::schema) return for_schema_change(tree, publications);
  return sent_to(capturing(publications, [&](const Publication& one) {
    return kind == StatementClass::role ? one.roles : one.carries_database();
  }));
}

// Sets the function up to return its rows all at once.
ReturnSetInfo* start_result(FunctionCallInfo call) {
  auto* result = AS(ReturnSetInfo, call->resultinfo);
  if (result == nullptr || (result->allowedModes & SFRM_Materialize) == 0)
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED, .text = "ddlrepl.explain returns a set of rows"});
  const pg::Swap<MemoryContext> memory(CurrentMemoryContext, result->econtext->ecxt_per_query_memory);
  result->returnMode = SFRM_Materialize;
  result->setResult = PG(tuplestore_begin_heap(true, false, work_mem));
  PG(get_call_result_type(call, nullptr, &result->setDesc));
  return result;
}

}  // namespace

SQL_FUNCTION(ddlrepl_explain) {
  const ReturnSetInfo* result = start_result(fcinfo);
  const std::string sql = pg::text_of(PG_GETARG_DATUM(0));
  const auto publications = catalog::publications();
  for (const RawStmt* raw : pg::parse(sql)) {
    const core::Span span = core::statement_span(sql, raw->stmt_location, raw->stmt_len);
    const Forecast forecast = forecast_for(raw->stmt, *publications);
    core::Strings tables;
    for (Oid table : forecast.resent) tables.push_back(pg::qualified(pg::name_of(table)));
    Datum values[] = {pg::to_text(sql.substr(span.begin, span.end - span.begin)),
                      pg::to_text(GetCommandTagName(PG(CreateCommandTag(raw->stmt)))),
                      pg::to_text(forecast.outcome),
                      pg::to_text_array(forecast.publications),
                      pg::to_text_array(tables),
                      Int64GetDatum(forecast.bytes),
                      pg::to_text(forecast.reason)};
    bool nulls[] = {false, false, false, false, false, forecast.outcome == "unknown", forecast.reason.empty()};
    PG(tuplestore_putvalues(result->setResult, result->setDesc, values, nulls));
  }
  return 0;
}

}  // namespace ddlrepl::capture
