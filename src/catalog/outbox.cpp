#include "catalog/outbox.hpp"

#include "catalog/database_access.hpp"
#include "catalog/role_changes.hpp"
#include "core/projection.hpp"
#include "core/settings.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/bridge.hpp"

namespace ddlrepl::catalog {

core::Event start_event(const std::string& command_tag, const std::string& text) {
  core::Event event;
  event.happened_at = GetCurrentStatementStartTimestamp();
  event.context.transaction_start = GetCurrentTransactionStartTimestamp();
  event.command_tag = command_tag;
  event.ddl_text = text;
  event.role_name = pg::role_name(GetUserId());
  core::Strings path;
  for (Oid schema : pg::oids(PG(pg::compat::explicit_search_path())))
    if (!isTempNamespace(schema)) path.push_back(pg::schema_name(schema));
  event.search_path = pg::identifier_list(path);
  for (const core::Setting& setting : core::kSettings) {
    const char* value = pg::setting(setting);
    if (value != nullptr && strcmp(value, setting.implied) != 0) event.context.settings[setting.name] = value;
  }
  return event;
}

core::Event start_bookkeeping(const std::string& text, core::Body body) {
  core::Event event = start_event(core::kOwnTag, "-- " + text);
  event.search_path.clear();
  event.context.body = std::move(body);
  return event;
}

void hide_tables_from_others(core::Event& event, const Publications& publications) {
  for (const Publication& publication : publications) {
    if (!publication.is_partial() || event.context.tables().empty()) continue;
    std::set<std::string>& hidden = event.hidden[publication.name].objects;
    core::Strings schemas_in_use;
    for (const core::TableChange& table : event.context.tables()) {
      const bool in_scope =
          core::contains(table.covered_by, publication.name) ||
          publication.in_own_scope({pg::find_schema(table.name.schema), pg::find_relation(table.name)});
      if (!in_scope) hidden.insert(table.name.text());
      if (in_scope || core::contains(table.leaving, publication.name))
        core::add_all(schemas_in_use, {table.name.schema});
    }
    for (const std::string& schema : event.context.new_schemas())
      if (!core::contains(schemas_in_use, schema)) hidden.insert(schema);
  }
}

bool send(core::Event& event, const Publications& publications) {
  const core::Strings audience = core::audience_of(event);
  if (audience.empty()) return false;
  // For a statement about roles, their other changes have been sent before it ran.
  if (const auto* change = event.context.as<core::RoleChange>()) {
    if (!change->reconciles) send_database_changes(publications);
  } else if (!event.is_bookkeeping() && event.context.as<core::DatabaseChange>() == nullptr) {
    send_cluster_changes(publications);
  }
  for (const Publication& publication : publications)
    if (core::contains(audience, publication.name) && !(publication.inserts && publication.has_bridge()))
      pg::report(WARNING,
                 {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                  .text = "subscribers of publication " + pg::quoted(publication.name) + " will miss this statement",
                  .hint = "Look in ddlrepl.status, and run the statement on those subscribers by hand.",
                  .detail = "The publication does not publish inserts into ddlrepl.ddl_events."});
  if (event.dialect != core::Dialect::postgres && !event.context.objects().empty() &&
      !event.context.objects().front().schema.empty())
    event.physical_schema = event.context.objects().front().schema;
  // Subscribers of a publication that translates run an event's translation, even one that is empty.
  if (const core::PublicationNames names = translating(publications);
      !event.context.translation && core::overlap(names, audience))
    event.context.translation = {.publications = names};
  hide_tables_from_others(event, publications);
  store::write_event(event);
  return true;
}

std::vector<core::Command> qualified_steps(const core::Strings& statements) {
  std::vector<core::Command> steps;
  for (const std::string& sql : statements) steps.push_back({sql, core::Language::qualified});
  return steps;
}

}  // namespace ddlrepl::catalog
