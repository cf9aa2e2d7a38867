#include "cli/follow/role_statements.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

// The roles that the statement creates, changes or drops.
std::vector<std::size_t> subjects_of(const SqlWords& words) {
  if (words.is_any(0, "comment security")) return {words.find("on role") + 2};
  if (words.is_any(0, "create alter")) return {2};
  return words.are(0, "drop") ? words.list_at(words.are(2, "if exists") ? 4 : 2) : std::vector<std::size_t>();
}

// A role that stands in for another is the subscriber's own, and the follower depends on its own.
std::optional<std::string> without_own_roles(Workplace& place, const std::string& author, const SqlWords& words) {
  const std::vector<std::size_t> subjects = subjects_of(words);
  const Strings stand_ins = place.names.names.names(Renamer::Kind::role).second;
  Strings others;
  for (const std::size_t at : subjects) {
    const std::string role = words.is_any(at, "current_user current_role") ? author : words.name(at);
    if (!place.names.names.has(Renamer::Kind::role, role) && role != place.authors.own_role() &&
        !core::contains(stand_ins, role))
      others.emplace_back(words.written(at));
  }
  if (others.size() == subjects.size()) return words.text();
  if (others.empty()) return std::nullopt;
  return core::edited(words.text(),
                      {{words.span(WordRange{subjects.front(), subjects.back() + 1}), core::join(others, ", ")}});
}

}  // namespace

void run_role_statement(Workplace& place, const core::RoleChange& change, const std::string& author,
                        const SqlWords& words) {
  const std::optional<std::string> kept = without_own_roles(place, author, words);
  if (!kept) return;
  const std::string sql = place.names.statement(SqlWords(*kept, words.conforms()));
  const std::string& own_role = place.authors.own_role();
  const std::string role = change.reconciles ? own_role : place.names.names.role(author);
  place.authors.require(role);
  place.authors.forget();
  // The subscriber need not have all of the publisher's roles, and other publishers may tell of the same ones.
  const bool is_lenient = change.reconciles || place.target.value("SELECT count(*) > 1 FROM ddlrepl.followers") == "t";
  Connection& target = place.target.direct();
  target.query(std::string("SAVEPOINT role; SET ROLE ") + quoted_name(role) +
               "; SET standard_conforming_strings = " + (words.conforms() ? "on" : "off"));
  try {
    target.query(sql);
  } catch (const CommandFailure& failure) {
    if (!is_lenient || !core::contains({"42704", "42710"}, failure.first().sqlstate)) throw;
    target.query("ROLLBACK TO role; RELEASE role");
    return;
  }
  target.query("RESET ROLE; SET standard_conforming_strings = on; RELEASE role");
  // The new role may come to own objects, and to run migrations.
  if (words.are(0, "create")) target.query("GRANT " + quoted_name(words.name(2)) + " TO " + quoted_name(own_role));
}

// A physical copy of the publisher has its identifier too, but not its slot.
bool comes_from_this_cluster(Workplace& place, const core::RoleChange& change) {
  return !place.target
              .ask(
                  "SELECT FROM pg_control_system(), pg_replication_slots WHERE system_identifier::text = $1 AND "
                  "slot_name = $2 AND active",
                  {change.cluster, place.follower.slot})
              .empty();
}

// A database that has an owner of the DBA's choosing keeps it, and one that publishers share is left alone.
void change_database(Workplace& place, const core::Event& event) {
  using Verb = core::DatabaseChange::Verb;
  auto change = std::get<core::DatabaseChange>(event.context.body);
  change.role = place.names.names.role(change.role);
  const ResultRow database = place.target
                                 .ask(R"(
    SELECT quote_ident(datname), pg_get_userbyid(datdba), $1 = '' OR EXISTS (SELECT FROM pg_roles WHERE rolname = $1::name)
    FROM pg_database WHERE datname = current_database())",
                                      {change.role})
                                 .at(0);
  if (place.names.maps_schemas() || database[2] != "t" || change.role == database[1] ||
      change.role == place.authors.own_role() || (change.verb == Verb::give && database[1] != event.role_name))
    return;
  if (change.verb == Verb::give) place.authors.require(change.role);
  place.target.queue(change.sql(database[0], quoted_name(change.role)));
}

}  // namespace ddlrepl::cli::follow
