#include "cli/follow/share.hpp"

#include "cli/follow/state.hpp"

namespace ddlrepl::cli::follow {

Share::Share(Connection& publisher, Connection& subscriber) {
  if (!has_followers(subscriber)) return;
  forth_ = read_renamer(subscriber);
  if (!forth_.maps_schemas() && subscriber.holds("count(*) = 1 FROM ddlrepl.followers")) return;
  schemas_.emplace();
  for (const ResultRow& there : publisher.query("SELECT nspname, quote_ident(nspname) FROM pg_namespace")) {
    schemas_->insert(forth_.identity("schema", there[1]));
    if (forth_.schema(there[0]) == there[0]) continue;
    back_.names.add(Renamer::Kind::schema, forth_.schema(there[0]), there[0]);
    back_.spellings[there[0]] = there[1];
  }
}

Share::Filter Share::on_subscriber(Filter on_publisher) const {
  if (!back_.maps_schemas()) return on_publisher;
  return [this, wants = std::move(on_publisher)](const core::ObjectName& name, const core::SchemaObject& object,
                                                 const std::string& needed) {
    return wants({.identity = back_.identity(name.type, name.identity), .type = name.type},
                 {.relation = back_.identity(object.relation), .schema = back_.identity("schema", object.schema)},
                 back_.identity(needed));
  };
}

// What lies in no schema, and an extension, may be there for another publisher.
void Share::align(core::Schema& publisher, core::Schema& subscriber) const {
  if (!schemas_) return;
  publisher = forth_.model(publisher);
  std::erase_if(subscriber.objects, [&](const auto& entry) {
    const auto& [name, object] = entry;
    return !publisher.objects.contains(name) && (name.type == "extension" || !schemas_->contains(object.schema));
  });
}

std::string name_on_subscriber(Connection& subscriber, const std::string& table) {
  return has_followers(subscriber) ? read_renamer(subscriber).identity(table) : table;
}

Strings ignored_by_follower(Connection& subscriber) {
  if (!has_followers(subscriber)) return {};
  return subscriber.column("SELECT unnest(ignored) FROM ddlrepl.followers WHERE ddlrepl.is_chosen(id)");
}

}  // namespace ddlrepl::cli::follow
