#include "cli/switchover/reverse.hpp"

#include "cli/clone/create.hpp"
#include "cli/clone/subscription.hpp"
#include "cli/findings.hpp"
#include "cli/link.hpp"
#include "cli/unreplicated/roles.hpp"

namespace ddlrepl::cli::switchover {
namespace {

struct SubscriptionOption {
  const char* name;
  const char* column;                         // of pg_subscription
  int since;                                  // the major version that brought it
  std::map<std::string, std::string> values;  // what to write for each stored value but the default
};

const std::vector<SubscriptionOption> kOptions = {
    {"binary", "subbinary", 14, {{"true", "true"}}},
    {"streaming", "substream", 14, {{"true", "on"}, {"t", "on"}, {"p", "parallel"}}},
    {"two_phase", "subtwophasestate", 15, {{"p", "true"}, {"e", "true"}}},
    {"disable_on_error", "subdisableonerr", 15, {{"true", "true"}}},
    {"origin", "suborigin", 16, {{"none", "none"}}},
    {"password_required", "subpasswordrequired", 16, {{"false", "false"}}},
    {"run_as_owner", "subrunasowner", 16, {{"true", "true"}}},
    {"failover", "subfailover", clone::kFirstWithFailoverSlots, {{"true", "true"}}}};

constexpr int kFirstWithParallelApply = 16;

// Empty if the server's version lacks the column.
std::string stored_option(Connection& subscriber, const std::string& subscription, const std::string& column) {
  return subscriber.value(
      std::string("SELECT to_jsonb(s) ->> $2 FROM pg_subscription s WHERE subname = $1 AND ") + kOfThisDatabase,
      {subscription, column});
}

bool reverse_slot_fails_over(Connection& new_primary, const std::string& subscription) {
  return clone::needs_failover_slots(new_primary) || stored_option(new_primary, subscription, "subfailover") == "true";
}

// A function counts once for each number of arguments that it takes, up to a bound for those that take any number.
constexpr const char* kBuiltInNames = R"(
  SELECT proname || '/' || generate_series(pronargs - pronargdefaults, CASE provariadic WHEN 0 THEN pronargs ELSE 10 END)
  FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
  UNION SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace
  UNION SELECT collname FROM pg_collation WHERE collnamespace = 'pg_catalog'::regnamespace AND collname ~ '^pg_'
  UNION SELECT rolname FROM pg_roles WHERE rolname ~ '^pg_')";

// What has been copied to the old primary, or is left there, is the new primary's from now on.
void hand_over_leftovers(SwitchoverNodes& nodes, const SwitchoverJournal& journal) {
  Connection& old_primary = nodes.old_primary;
  const NameMappings mappings = mappings_for_way_back(nodes);
  mappings.store(old_primary);
  old_primary.query("SELECT ddlrepl.follow_tables($1, $2)",
                    {journal.subscription, array_of(unlogged_tables(old_primary))});
  old_primary.query(
      "INSERT INTO ddlrepl.copied_large_objects SELECT oid FROM pg_largeobject_metadata ON CONFLICT DO NOTHING");
  if (nodes.new_primary.holds("roles FROM ddlrepl.publications WHERE publication = $1", {journal.publication}))
    note_copied_roles(old_primary, unmapped_roles(nodes.new_primary, mappings));
}

}  // namespace

std::string reverse_slot_name(Connection& old_primary) {
  return "ddlrepl_" + old_primary.value("SELECT ddlrepl.origin()");
}

bool publish_new_primary(SwitchoverNodes& nodes, const std::string& publication) {
  constexpr int kLockTimeoutSeconds = 10;
  if (missing_publications(nodes.new_primary, {publication}).empty()) return false;
  const std::string arguments = nodes.old_primary.value(
      "SELECT format('roles => %L, passwords => %L, share_events => %L', bool_or(roles), bool_or(passwords), "
      "bool_or(share_events)) FROM ddlrepl.publications WHERE publication = $1",
      {publication});
  clone::publish_everything(nodes.new_primary, {publication}, arguments, kLockTimeoutSeconds);
  return true;
}

void create_reverse_slot(SwitchoverNodes& nodes, const std::string& slot, const std::string& subscription) {
  Connection& new_primary = nodes.new_primary;
  new_primary.query("DELETE FROM ddlrepl.older_followers WHERE slot = $1", {slot});
  if (nodes.old_primary.major() < new_primary.major()) {
    new_primary.query(
        std::string("INSERT INTO ddlrepl.older_followers VALUES ($1, $2, ARRAY((") + kBuiltInNames +
            ") EXCEPT SELECT unnest($3::text[])))",
        {slot, std::to_string(nodes.old_primary.major()), array_of(nodes.old_primary.column(kBuiltInNames))});
  }
  new_primary.query(std::string("SELECT pg_create_logical_replication_slot($1, 'pgoutput'") +
                        (reverse_slot_fails_over(new_primary, subscription) ? ", failover => true)" : ")"),
                    {slot});
}

KeptOptions options_for_way_back(SwitchoverNodes& nodes, const std::string& subscription) {
  const int major = nodes.old_primary.major();
  KeptOptions kept;
  Strings clauses = {"synchronous_commit = " +
                     nodes.old_primary.literal(stored_option(nodes.new_primary, subscription, "subsynccommit"))};
  for (const SubscriptionOption& option : kOptions) {
    const std::string name = option.name;
    const auto stored = option.values.find(stored_option(nodes.new_primary, subscription, option.column));
    std::string value = stored == option.values.end() ? "" : stored->second;
    if (value == "parallel" && major < kFirstWithParallelApply) value = "on";
    if (name == "failover" && major >= option.since && reverse_slot_fails_over(nodes.new_primary, subscription))
      value = "true";
    if (!value.empty()) (major >= option.since ? clauses : kept.left_out).push_back(name + " = " + value);
  }
  kept.clause = core::join(clauses, ", ");
  return kept;
}

NameMappings mappings_for_way_back(SwitchoverNodes& nodes) {
  using Kind = NameMappings::Kind;
  NameMappings forward;
  forward.add_stored(nodes.new_primary);
  NameMappings back;
  if (forward.empty()) return back;
  const Strings roles = nodes.old_primary.column("SELECT rolname FROM pg_roles");
  const Strings superusers = nodes.old_primary.column("SELECT rolname FROM pg_roles WHERE rolsuper");
  const Strings in_use = nodes.old_primary.column(
      "SELECT DISTINCT pg_get_userbyid(refobjid) FROM pg_shdepend JOIN pg_database d ON d.oid = dbid WHERE datname = "
      "current_database() AND refclassid = 'pg_authid'::regclass");
  std::map<std::string, Strings> stands_for;
  for (const std::string& role : forward.names(Kind::role).first) {
    if (core::contains(roles, role)) stands_for[forward.role(role)].push_back(role);
  }
  for (auto& [stand_in, originals] : stands_for) {
    if (core::contains(superusers, stand_in)) continue;  // It may run any statement there under its own name.
    if (core::contains(in_use, stand_in) && forward.role(stand_in) == stand_in) core::add_all(originals, {stand_in});
    if (originals.size() > 1)
      fail({.text = "the old primary could not follow the new one, where role " + in_quotes(stand_in) + " stands for " +
                    some_of(originals),
            .hint = "Leave out --reverse.",
            .detail = "It could not tell as which of them to run that role's statements."});
    back.add(Kind::role, stand_in, originals.front());
  }
  const Strings tablespaces = nodes.old_primary.column("SELECT spcname FROM pg_tablespace");
  for (const std::string& tablespace : forward.names(Kind::tablespace).first) {
    const std::string stand_in = forward.here(Kind::tablespace, tablespace);
    if (core::contains(tablespaces, tablespace) && !core::contains(tablespaces, stand_in))
      back.add(Kind::tablespace, stand_in, tablespace);
  }
  return back;
}

// The slot is older than the switchover, so it also holds the transactions that came from the old primary. The position
// of the subscription's origin skips them. That position is not transactional, so the subscription is committed first.
void subscribe_old_primary(SwitchoverNodes& nodes, const SwitchoverJournal& journal, const CommandOptions& options) {
  Connection& old_primary = nodes.old_primary;
  const std::string find = std::string("SELECT oid FROM pg_subscription WHERE subname = $1 AND ") + kOfThisDatabase;
  if (old_primary.query(find, {journal.subscription}).empty()) {
    clone::create_detached_subscription(old_primary, journal.subscription,
                                        clone::subscription_connection(options, nodes.new_endpoint),
                                        {journal.publication}, journal.reverse_slot, journal.reverse_options);
  }
  old_primary.query("SELECT pg_replication_origin_advance('pg_' || $1, $2)",
                    {old_primary.value(find, {journal.subscription}), journal.reverse_start});
  const Strings tables = tables_as_published(old_primary, publishes_via_root(nodes.new_primary, {journal.publication}));
  old_primary.query("BEGIN");
  hand_over_leftovers(nodes, journal);
  clone::start_subscription(old_primary, journal.subscription, tables);
}

bool publishes_via_root(Connection& connection, const Strings& publications) {
  return connection.holds("bool_or(pubviaroot) FROM pg_publication WHERE pubname = ANY ($1)", {array_of(publications)});
}

// pg_publication_tables would lock the tables.
Strings tables_as_published(Connection& connection, bool via_root) {
  return connection.column(R"(
    SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE CASE WHEN $1 THEN relkind IN ('r', 'p') AND NOT relispartition ELSE relkind = 'r' END
      AND pg_relation_is_publishable(c.oid) AND nspname <> 'ddlrepl'
      AND NOT (nspname = 'sys' AND EXISTS (SELECT FROM pg_extension WHERE extname = 'babelfishpg_tsql')) ORDER BY 1)",
                           {via_root ? "true" : "false"});
}

}  // namespace ddlrepl::cli::switchover
