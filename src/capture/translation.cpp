#include "capture/translation.hpp"

#include "catalog/outbox.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::capture {

Translation::Translation(TableChanges& tables, const std::vector<ObjectAddress>& created)
    : publications_(catalog::translating(tables.publications())) {
  if (publications_.empty()) return;
  changes_ = dialect::current().take_translation();
  for (const auto& [table, reason] : changes_.resent) tables.resend(table, reason);

  // The rows reach Babelfish subscribers too. Those check a converted foreign key at once, while the keys are missing.
  const auto is_plain = [](const catalog::Publication& one) { return one.captures && !one.translates; };
  if (changes_.resent.empty() || std::ranges::none_of(tables.publications(), is_plain)) return;
  for (const ObjectAddress& object : created) {
    const auto* key =
        object.classId == ConstraintRelationId ? pg::cached<Form_pg_constraint>(CONSTROID, object.objectId) : nullptr;
    if (key != nullptr && changes_.resent.contains(key->confrelid))
      tables.resend(key->conrelid, "it references " + pg::quoted(pg::name_of(key->confrelid).text()));
  }
}

bool Translation::does_nothing() const {
  return changes_.translation.does_nothing() && changes_.late_steps.empty() && changes_.resent.empty();
}

void Translation::send(core::Event& event, const TableChanges& tables) {
  core::Strings& late_steps = changes_.late_steps;
  if (std::ranges::none_of(event.context.tables(), &core::TableChange::resent))
    std::ranges::move(std::exchange(late_steps, {}), std::back_inserter(changes_.translation.steps));
  changes_.translation.publications = publications_;
  if (!publications_.empty()) event.context.translation = std::move(changes_.translation);
  catalog::send(event, tables.publications());
  tables.send_rows(event);
  if (late_steps.empty()) return;
  core::Event keys =
      catalog::start_bookkeeping("foreign keys of event " + std::to_string(event.id), core::TableUpdate{});
  keys.context.translation = {.publications = publications_, .steps = late_steps};
  catalog::send(keys, tables.publications());
}

void check_translatable(const catalog::Publication& publication, bool roles) {
  const auto require = [&](bool holds, const std::string& why, const std::string& hint) {
    if (!holds)
      pg::fail({.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                .text = "publication " + pg::quoted(publication.name) + " cannot translate, because " + why,
                .hint = hint});
  };
  require(dialect::current().can_translate(), "this database does not hold Babelfish", "Leave out translate.");
  require(publication.all_tables, "it is not FOR ALL TABLES", "Use a publication FOR ALL TABLES.");
  require(!roles, "logins are not translated", "Leave out roles.  Users are translated without it.");
  require(pg::query("SELECT FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid "
                    "WHERE datname = current_database() AND subenabled")
              .empty(),
          "this database is a subscriber, and what it replays is not translated",
          "Translate on the server that runs the application's statements.");
}

}  // namespace ddlrepl::capture
