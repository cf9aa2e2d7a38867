#include "capture/configuration.hpp"

#include "capture/filtered_rows.hpp"
#include "capture/hooks.hpp"
#include "capture/preload.hpp"
#include "capture/truncation.hpp"
#include "catalog/listings.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "rows/refusals.hpp"
#include "statements/operations.hpp"
#include "store/extension.hpp"

extern "C" {
#include "commands/trigger.h"
#include "replication/logicalworker.h"
}

namespace ddlrepl::capture {

void change_configuration(const std::string& sql, const std::vector<pg::Value>& parameters) {
  const pg::Role owner(store::extension_owner());
  pg::query(sql, parameters);
  catalog::publications_changed();
  note_all_for_truncation();
  note_all_for_filters();
  PG(CommandCounterIncrement());
}

std::optional<catalog::Publication> find_publication(const std::string& name) {
  for (const catalog::Publication& publication : *catalog::publications())
    if (publication.name == name) return publication;
  return std::nullopt;
}

void forget_publication(const std::string& name) {
  if (store::is_current()) change_configuration("DELETE FROM ddlrepl.listings WHERE publication = $1::name", {name});
  change_configuration("DELETE FROM ddlrepl.publications WHERE publication = $1::name", {name});
  if (!catalog::any_captures(*catalog::publications())) stop_preloading();
  if (catalog::translating(*catalog::publications()).empty()) dialect::current().follow_translating_publications();
}

catalog::Publication capturing_publication(const std::string& name) {
  const auto publication = find_publication(name);
  if (!publication || !publication->captures)
    pg::fail({.sqlstate = ERRCODE_UNDEFINED_OBJECT,
              .text = "ddlrepl does not publish " + pg::quoted(name),
              .hint = "Call ddlrepl.publish first.  ddlrepl.status lists the publications that it does."});
  return *publication;
}

void follow_publication_change(Node* tree) {
  if (const auto* rename = AS(RenameStmt, tree)) {
    for (const std::string table : {"publications", "listings"})
      if (table == "publications" || store::is_current())
        change_configuration("UPDATE ddlrepl." + table + " SET publication = $2::name WHERE publication = $1::name",
                             {strVal(rename->object), rename->newname});
    if (const auto publication = find_publication(rename->newname);
        publication && publication->captures && publication->has_bridge())
      catalog::list_bridge(*publication);
  }
  if (const auto* drop = AS(DropStmt, tree))
    for (Node* name : pg::items<Node>(drop->objects)) forget_publication(strVal(name));
  if (const auto* alter = AS(AlterPublicationStmt, tree)) {
    const auto publication = find_publication(alter->pubname);
    if (!publication || !publication->captures) return;
    if (pg::compat::replaces_tables(alter) || publication->has_bridge()) catalog::list_bridge(*publication);
    const statements::TableNames named = statements::operations_for(tree).moves(tree).tables;
    if (named.empty()) rows::warn_of_unfit_tables(*publication);
    for (const RangeVar* name : named)
      for (Oid table : pg::with_descendants(pg::find_relation(name))) rows::warn_of_unfit_table(*publication, table);
    if (!publication->inserts || !publication->has_bridge())
      pg::report(WARNING, {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                           .text = "publication " + pg::quoted(publication->name) + " no longer carries schema changes",
                           .hint = "Undo this, or call ddlrepl.unpublish."});
  }
}

core::Strings follow_schema_rename(const catalog::Subject& schema, const RenameStmt* rename,
                                   const catalog::Publications& publications) {
  change_configuration(
      "UPDATE ddlrepl.publications SET schemas = array_replace(schemas, $1::name, $2::name) "
      "WHERE $1::name = ANY (schemas)",
      {rename->subname, rename->newname});
  core::Strings audience = schema.audience;
  const core::Strings tables = pg::query_column("SELECT oid FROM pg_class WHERE relnamespace = $1::oid",
                                                {std::to_string(schema.address.objectId)});
  for (const catalog::Publication& publication : publications) {
    if (!publication.captures || core::contains(audience, publication.name)) continue;
    if (core::contains(publication.schemas, rename->newname))
      pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
                .text = "cannot rename a schema into the scope of publication " + pg::quoted(publication.name),
                .hint = "Create the schema, and move the objects into it with SET SCHEMA."});
    if (std::any_of(tables.begin(), tables.end(), [&](auto& oid) { return publication.covers(pg::to_oid(oid)); }))
      audience.push_back(publication.name);
  }
  return audience;
}

void refuse_hidden_extension() {
  if (OidIsValid(PG(get_extension_oid("ddlrepl", true))))
    pg::fail({.sqlstate = ERRCODE_FEATURE_NOT_SUPPORTED,
              .text = "cannot rename or move ddlrepl.ddl_events or its schema",
              .hint = "Replication of schema changes depends on these names."});
  stop_preloading();  // the extension has gone with something else
}

// Keeps incoming rows and roles such as pg_write_all_data from changing ddlrepl's tables.
SQL_FUNCTION(ddlrepl_guard) {
  if (!CALLED_AS_TRIGGER(fcinfo))
    pg::fail({.sqlstate = ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, .text = "ddlrepl.guard is a trigger function"});
  const auto* trigger = reinterpret_cast<TriggerData*>(fcinfo->context);
  const std::string table = pg::quoted(pg::name_of(RelationGetRelid(trigger->tg_relation)).text());
  const bool incoming = IsLogicalWorker() && !pg::OwnWork::active();
  if (TRIGGER_FIRED_FOR_ROW(trigger->tg_event)) {
    HeapTuple row = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event) ? trigger->tg_newtuple : trigger->tg_trigtuple;
    return PointerGetDatum(incoming ? nullptr : row);
  }
  if (incoming && TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
    pg::fail(
        {.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
         .text = "a subscription cannot truncate " + table,
         .hint = "Run ALTER SUBSCRIPTION ... REFRESH PUBLICATION, which takes the table out of the subscription."});
  if (!incoming && !PG(has_privs_of_role(GetUserId(), trigger->tg_relation->rd_rel->relowner)))
    pg::fail({.sqlstate = ERRCODE_INSUFFICIENT_PRIVILEGE,
              .text = "permission denied to change " + table,
              .hint = "Use ddlrepl's functions."});
  // Sessions remember the origin, workers the rules, and both which of the other tables are empty.
  if (!incoming && core::contains({"node", "rules", "decisions", "mappings", "skipped_objects", "older_followers"},
                                  RelationGetRelationName(trigger->tg_relation)))
    PG(CacheInvalidateRelcache(trigger->tg_relation));
  if (!incoming && RelationGetRelid(trigger->tg_relation) == store::own_relation("publications")) {
    catalog::publications_changed();
    if (!pg::OwnWork::active() && TRIGGER_FIRED_BY_INSERT(trigger->tg_event)) note_restore();
  }
  return PointerGetDatum(nullptr);
}

}  // namespace ddlrepl::capture
