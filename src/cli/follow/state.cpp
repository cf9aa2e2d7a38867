#include "cli/follow/state.hpp"

#include "cli/follow/state_script.hpp"
#include "cli/mappings.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::follow {
namespace {

std::optional<Follower> first_follower(Connection& subscriber, const std::string& condition, const Strings& values) {
  const std::vector<ResultRow> rows = subscriber.query(
      "SELECT id, name, slot, slot_token, publications, ignored, phase, position FROM ddlrepl.followers WHERE " +
          condition,
      values);
  if (rows.empty()) return std::nullopt;
  const ResultRow& row = rows.front();
  return Follower{.id = row[0],
                  .name = row[1],
                  .slot = row[2],
                  .slot_token = row[3],
                  .publications = core::elements_of(row[4]),
                  .ignored = core::elements_of(row[5]),
                  .phase = row[6],
                  .position = lsn_in(row[7])};
}

// The objects of schema $1 that may stand after its name and a dot.
constexpr const char* kNamedObjects = R"(
  (SELECT o.* FROM pg_namespace n, LATERAL (
     SELECT tableoid, oid, relname FROM pg_class WHERE relnamespace = n.oid
     UNION ALL SELECT tableoid, oid, typname FROM pg_type WHERE typnamespace = n.oid
     UNION ALL SELECT tableoid, oid, proname FROM pg_proc WHERE pronamespace = n.oid
     UNION ALL SELECT tableoid, oid, oprname FROM pg_operator WHERE oprnamespace = n.oid
     UNION ALL SELECT tableoid, oid, opcname FROM pg_opclass WHERE opcnamespace = n.oid
     UNION ALL SELECT tableoid, oid, opfname FROM pg_opfamily WHERE opfnamespace = n.oid
     UNION ALL SELECT tableoid, oid, collname FROM pg_collation WHERE collnamespace = n.oid
     UNION ALL SELECT tableoid, oid, cfgname FROM pg_ts_config WHERE cfgnamespace = n.oid
     UNION ALL SELECT tableoid, oid, dictname FROM pg_ts_dict WHERE dictnamespace = n.oid) o (class, id, name)
   WHERE nspname = $1) objects)";

}  // namespace

bool has_followers(Connection& subscriber) { return has_ddlrepl_table(subscriber, "followers"); }

// Two followers may start at the same moment. The lock's number is only one that no application would choose.
void create_state(Connection& subscriber) {
  subscriber.query("SELECT pg_advisory_xact_lock('pg_namespace'::regclass::integer, hashtext('ddlrepl'))");
  if (!has_followers(subscriber)) subscriber.query(kStateScript);
}

// A failover gives the publisher another origin. The follower then knows it by the slot that the standby has kept.
std::optional<Follower> find_follower(Connection& publisher, Connection& subscriber) {
  if (!has_followers(subscriber) || !has_extension(publisher, "ddlrepl")) return std::nullopt;
  const ResultRow identity = publisher
                                 .query(R"(
    SELECT ddlrepl.origin(), system_identifier, ARRAY(
      SELECT slot_name FROM pg_replication_slots s WHERE database = current_database() AND to_jsonb(s) ->> 'synced' = 'true')
    FROM pg_control_system())")
                                 .at(0);
  return first_follower(subscriber, "origin = $1 OR (cluster = $2 AND slot = ANY ($3)) ORDER BY origin <> $1",
                        identity);
}

Follower read_follower(Connection& subscriber, const std::string& id) {
  const std::optional<Follower> follower = first_follower(subscriber, "id = $1", {id});
  if (!follower) fail({.text = "the follower has been deleted from ddlrepl.followers", .sqlstate = "42704"});
  return *follower;
}

Endpoint for_follower(const Endpoint& subscriber, const Follower& follower) {
  return subscriber.with_options("-c ddlrepl.follower=" + follower.id);
}

Endpoint for_follower_of(const Endpoint& publisher, const Endpoint& subscriber) {
  if (!subscriber.database_exists()) return subscriber;
  Connection target = subscriber.connect();
  if (!has_followers(target)) return subscriber;
  Connection source = publisher.connect();
  return for_follower(subscriber, find_follower(source, target).value_or(Follower{"0", "", "", "", {}, {}, ""}));
}

Renamer read_renamer(const std::function<Connection&()>& connection) {
  Connection& subscriber = connection();
  NameMappings mappings;
  if (has_followers(subscriber)) mappings.add_stored(subscriber);
  Renamer renamer;
  renamer.names = mappings;
  if (mappings.empty()) return renamer;
  renamer.default_tablespace = subscriber.value(kTablespaceOfDatabase);
  const auto [there, here] = mappings.names(Renamer::Kind::schema);
  for (const ResultRow& row : subscriber.query("SELECT n, quote_ident(n) FROM unnest($1::text[]) n", {array_of(here)}))
    renamer.spellings[row[0]] = row[1];
  for (const std::string& schema : there)
    for (const std::string& name : subscriber.column(
             std::string("SELECT name FROM ") + kNamedObjects +
                 " WHERE EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class, id, 'e'))",
             {schema}))
      renamer.extension_objects[schema].insert(name);
  renamer.has_object = [connection](const core::QualifiedName& name) {
    return connection().holds(std::string("count(*) > 0 FROM ") + kNamedObjects + " WHERE name = $2",
                              {name.schema, name.name});
  };
  return renamer;
}

}  // namespace ddlrepl::cli::follow
