#include "cli/follow/seat.hpp"

#include <algorithm>

#include "cli/clone/slot.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::follow {
namespace {

using Kind = NameMappings::Kind;

// The server notices within half a second that a killed follower has gone.
constexpr int kSecondsForPredecessor = 3;

// ddlrepl.follower_sessions knows these keys too.
std::string lock_call(const std::string& id, bool applies) {
  return "SELECT pg_advisory_lock('ddlrepl.followers'::regclass::integer, 2 * " + id + (applies ? " + 1)" : ")");
}

// Without these, a session whose client's machine has crashed would keep its lock for hours.
constexpr const char* kNoticeLostClient =
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

[[noreturn]] void refuse_change(const Follower& follower, const std::string& what) {
  fail({.text = "follower " + in_quotes(follower.name) + " was started with " + what,
        .hint = "Give the same options as then.  To change them, follow the publisher anew."});
}

}  // namespace

std::string name_for_follower(Connection& subscriber, const CommandOptions& options) {
  if (!options.subscription.empty()) return options.subscription;
  const std::string first = options.publications.empty() ? "follower" : options.publications.front();
  const Strings taken = has_followers(subscriber) ? subscriber.column("SELECT name FROM ddlrepl.followers") : Strings();
  std::string name = first;
  for (int number = 2; core::contains(taken, name); number++) name = first + '_' + std::to_string(number);
  return name;
}

Seat::Seat(const Endpoint& publisher, const Endpoint& subscriber, const CommandOptions& options) {
  Connection source = publisher.connect();
  Connection& target = connection_.emplace(subscriber.connect());
  target.query("BEGIN");
  create_state(target);
  if (const std::optional<Follower> found = find_follower(source, target)) {
    id_ = found->id;
  } else {
    const std::string name = name_for_follower(target, options);
    const ResultRow identity =
        source.query("SELECT ddlrepl.origin(), system_identifier FROM pg_control_system()").at(0);
    id_ = target.value(
        "INSERT INTO ddlrepl.followers (name, origin, cluster, publications, slot) VALUES ($1, $2, $3, $4, $5) "
        "RETURNING id",
        {name, identity[0], identity[1], array_of(options.publications), clone::slot_name_for(name)});
  }
  target.query("COMMIT");
  lock();
  store_options(options);
}

void Seat::lock() {
  Connection& target = connection_.value();
  target.query(kNoticeLostClient);
  // The server may not have noticed yet that this process has lost its last connection.
  target.query("SELECT pg_terminate_backend(pid) FROM ddlrepl.follower_sessions WHERE follower = $1 AND pid = $2",
               {id_, std::to_string(last_pid_)});
  try {
    target.query("SET LOCAL lock_timeout = '" + std::to_string(kSecondsForPredecessor) + "s';" + lock_call(id_, false));
  } catch (const CommandFailure& failure) {
    if (failure.first().sqlstate != "55P03") throw;
    const std::string holder =
        target.value("SELECT pid FROM ddlrepl.follower_sessions WHERE follower = $1 AND NOT applies", {id_});
    throw Refused({Problem{.text = "another ddlrepl follow is already feeding this database from that publisher",
                           .hint = "Stop that one first.  Its session on the subscriber is process " + holder + '.'}});
  }
  last_pid_ = target.backend_pid();
}

// Until the first copy is complete, the options replace the stored ones. After that they may only add to them.
void Seat::store_options(const CommandOptions& options) {
  Connection& target = connection_.value();
  const Follower follower = read_follower(target, id_);
  const bool is_new = follower.phase == "copying";
  if (!options.subscription.empty() && options.subscription != follower.name) refuse_change(follower, "that name");
  if (!is_new && !std::ranges::is_permutation(options.publications, follower.publications))
    refuse_change(follower, "--publication " + core::join(follower.publications, " and "));
  NameMappings mappings;
  mappings.add_given(target, options);
  Strings ignored = is_new ? Strings() : follower.ignored;
  core::add_all(ignored, options.ignore);
  target.query("BEGIN");
  if (is_new) target.query("DELETE FROM ddlrepl.follower_mappings WHERE follower = $1", {id_});
  const auto [schemas, new_names] = mappings.names(Kind::schema);
  for (std::size_t i = 0; !is_new && i < schemas.size(); i++)
    if (target.holds(R"(coalesce(
          (SELECT local_name <> $3 FROM ddlrepl.follower_mappings WHERE follower = $1 AND kind = 'schema' AND publisher_name = $2),
          EXISTS (SELECT FROM ddlrepl.followed_tables JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
                  WHERE follower = $1 AND nspname = $2)))",
                     {id_, schemas[i], new_names[i]}))
      refuse_change(follower, "another name for schema " + in_quotes(schemas[i]));
  mappings.store_for_follower(target, id_);
  target.query("UPDATE ddlrepl.followers SET publications = $2, ignored = $3 WHERE id = $1",
               {id_, array_of(options.publications), array_of(ignored)});
  target.query("COMMIT");
}

Follower Seat::renew(const Endpoint& subscriber) {
  try {
    if (connection_) return read_follower(*connection_, id_);
  } catch (const CommandFailure&) {
    connection_.reset();
  }
  connection_.emplace(subscriber.connect());
  try {
    lock();
  } catch (const CommandFailure&) {
    connection_.reset();
    throw;
  }
  return read_follower(*connection_, id_);
}

Follower Seat::admit(Connection& session) const {
  session.query(kNoticeLostClient);
  session.query("SELECT pg_terminate_backend(pid) FROM ddlrepl.follower_sessions WHERE follower = $1 AND applies",
                {id_});
  session.query(lock_call(id_, true));
  return read_follower(session, id_);
}

void Seat::record(const std::string& state, const Problem& problem, Lsn position,
                  const std::optional<EventName>& event) {
  const EventName name = event.value_or(EventName());
  try {
    if (!connection_) return;
    connection_->query(R"(
      INSERT INTO ddlrepl.failures AS f VALUES ($1, $2, $3, nullif($4::bigint, 0), nullif($5, ''), nullif($6, ''), $7, nullif($8, ''))
      ON CONFLICT (follower) DO UPDATE SET (state, position, event_id, origin, ddl_text, error, hint) =
        ($2, $3, excluded.event_id, excluded.origin, excluded.ddl_text, $7, excluded.hint))",
                       {id_, state, to_text(position), std::to_string(name.id), name.origin, name.ddl_text,
                        problem.text + (problem.detail.empty() ? "" : '\n' + problem.detail), problem.hint});
  } catch (const CommandFailure&) {
    connection_.reset();
  }
}

}  // namespace ddlrepl::cli::follow
