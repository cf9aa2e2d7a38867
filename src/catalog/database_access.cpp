// Transactions that send at the same time do not wait for each other. Each adds a row to ddlrepl.sent_access, and the
// next one to look sends the difference from every row, since it cannot know which of them has arrived last.
#include <sstream>

#include "catalog/database_access.hpp"

#include "catalog/outbox.hpp"
#include "dialect/dialect.hpp"
#include "pg/relations.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"
#include "store/sent_state.hpp"

extern "C" {
#include "commands/dbcommands.h"
#include "utils/array.h"
}

namespace ddlrepl::catalog {
namespace {

using Verb = core::DatabaseChange::Verb;

// The owner comes first. Among the privileges it is written as "owner", so that they stay the same under a new one.
constexpr const char* kEntries = R"(
  SELECT concat_ws(' ', privilege, grantee, grantor, grantable, name) FROM pg_database, LATERAL (
    SELECT 0, 'OWNER', datdba::text, 'owner', false, pg_get_userbyid(datdba)
    UNION ALL
    SELECT ordinality, privilege_type, coalesce(nullif(grantee, datdba)::text, 'owner'),
           coalesce(nullif(grantor, datdba)::text, 'owner'), is_grantable, pg_get_userbyid(nullif(grantee, 0))
    FROM aclexplode(nullif(coalesce(datacl, acldefault('d', datdba)), '{}')) WITH ORDINALITY
  ) entries (place, privilege, grantee, grantor, grantable, name)
  WHERE datname = current_database() ORDER BY place)";

struct AccessEntry {
  std::string privilege{};
  std::string grantee{};  // an OID, which outlasts a new name
  std::string grantor{};
  bool grantable = false;
  std::string name{};  // the grantee's, for when it has been dropped
};

struct DatabaseAccess {
  explicit DatabaseAccess(const core::Strings& lines) {
    for (const std::string& line : lines) {
      AccessEntry entry;
      char grantable = 0;
      std::istringstream stream(line);
      stream >> entry.privilege >> entry.grantee >> entry.grantor >> grantable;
      entry.grantable = grantable == 't';
      std::getline(stream.ignore(), entry.name, '\0');
      if (entry.privilege == "OWNER") {
        owner = entry;
        continue;
      }
      held[{entry.privilege, entry.grantee, entry.grantor}] = entry.grantable;
      privileges.push_back(std::move(entry));
    }
  }

  // Nothing if the privilege is not held, and otherwise whether it may be passed on.
  std::optional<bool> find(const AccessEntry& entry) const {
    const auto found = held.find({entry.privilege, entry.grantee, entry.grantor});
    return found == held.end() ? std::nullopt : std::optional(found->second);
  }

  std::string name_of(const std::string& role, const std::string& if_dropped) const {
    if (role == "owner") return owner.name;
    const char* name = PG(GetUserNameFromId(pg::to_oid(role), true));
    return name == nullptr ? if_dropped : name;
  }

  AccessEntry owner;
  std::vector<AccessEntry> privileges;  // A grantor's own privilege comes before what it has passed on.
  std::map<core::Strings, bool> held;
};

struct AuthoredChange {
  std::string author;
  core::DatabaseChange change;
};

// `acting_owner` is the author of what the owner has granted or revoked.
std::vector<AuthoredChange> changes_between(const DatabaseAccess& sent, const DatabaseAccess& now,
                                            const std::string& acting_owner) {
  std::vector<AuthoredChange> changes;
  if (sent.owner.grantee != now.owner.grantee)
    changes.push_back({now.name_of(sent.owner.grantee, sent.owner.name), {.verb = Verb::give, .role = now.owner.name}});
  const auto add = [&](Verb verb, const AccessEntry& entry, bool grant_option) {
    const std::string author = entry.grantor == "owner" ? acting_owner : now.name_of(entry.grantor, acting_owner);
    const std::string role = now.name_of(entry.grantee, entry.name);
    if (changes.empty() || changes.back().author != author || changes.back().change.verb != verb ||
        changes.back().change.role != role || changes.back().change.grant_option != grant_option)
      changes.push_back({author, {.verb = verb, .role = role, .grant_option = grant_option}});
    changes.back().change.privileges.push_back(entry.privilege);
  };
  for (auto entry = sent.privileges.rbegin(); entry != sent.privileges.rend(); ++entry) {
    // What the new owner had been granted, or had granted, has become part of the owner's entries.
    if (entry->grantee == now.owner.grantee || entry->grantor == now.owner.grantee) continue;
    const std::optional<bool> held = now.find(*entry);
    if (!held || (entry->grantable && !*held)) add(Verb::revoke, *entry, held.has_value());
  }
  for (const AccessEntry& entry : now.privileges) {
    const std::optional<bool> held = sent.find(entry);
    if (!held || (entry.grantable && !*held)) add(Verb::grant, entry, entry.grantable);
  }
  return changes;
}

void send_change(const AuthoredChange& authored, const core::PublicationNames& audience,
                 const Publications& publications) {
  const core::DatabaseChange& change = authored.change;
  const char* tag = change.verb == Verb::give ? "ALTER DATABASE" : change.verb == Verb::grant ? "GRANT" : "REVOKE";
  core::Event event =
      start_event(tag, change.sql(pg::identifier(PG(get_database_name(MyDatabaseId))), pg::identifier(change.role)));
  event.role_name = authored.author;
  event.context.publications = audience;
  event.context.body = change;
  send(event, publications);
}

// Tells one version of the database's row in pg_database from the others.
std::pair<TransactionId, CommandId> row_version() {
  HeapTuple row = PG(SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId)));
  const std::pair version(HeapTupleHeaderGetRawXmin(row->t_data), HeapTupleHeaderGetRawCommandId(row->t_data));
  ReleaseSysCache(row);
  return version;
}

core::PublicationNames audience_of_database(const Publications& publications) {
  core::PublicationNames audience;
  for (const Publication& publication : publications)
    if (publication.captures && publication.carries_database()) audience.push_back(publication.name);
  return audience;
}

// Calls `on_difference` for each row that is not the present state, and leaves that state in their place.
void bring_up_to_date(const std::function<void(const DatabaseAccess&, const DatabaseAccess&)>& on_difference) {
  static std::pair<TransactionId, CommandId> version_known_as_sent;
  const auto version = row_version();
  if (version == version_known_as_sent) return;
  if (!store::is_current() || dialect::current().grants_on_database()) return;

  const core::Strings lines = pg::query_column(kEntries);
  const pg::OpenRelation sent(store::own_relation("sent_access"), RowExclusiveLock);
  std::vector<std::pair<ItemPointerData, core::Strings>> rows;
  bool is_committed = true;
  {
    pg::Scan scan(sent);
    while (HeapTuple row = scan.next()) {
      rows.emplace_back(row->t_self, pg::names_in_array(sent.field(row, 1).value()));
      is_committed &= !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
    }
  }
  if (!rows.empty() && std::ranges::all_of(rows, [&](const auto& row) { return row.second == lines; })) {
    if (is_committed) version_known_as_sent = version;
    return;
  }
  const pg::FreshSnapshot for_toast;
  for (const auto& row : rows) {
    on_difference(DatabaseAccess(row.second), DatabaseAccess(lines));
    store::remove_sent_row(sent, row.first);
  }
  store::add_sent_row(sent, lines);
  PG(CommandCounterIncrement());
}

}  // namespace

void send_database_changes(const Publications& publications, bool by_current_role) {
  const core::PublicationNames audience = audience_of_database(publications);
  if (audience.empty()) return;
  bring_up_to_date([&](const DatabaseAccess& sent, const DatabaseAccess& now) {
    const std::string acting_owner = by_current_role && PG(superuser()) ? pg::role_name(GetUserId()) : now.owner.name;
    for (const AuthoredChange& change : changes_between(sent, now, acting_owner))
      send_change(change, audience, publications);
  });
}

void forget_database_changes(const Publications& publications) {
  if (!audience_of_database(publications).empty())
    bring_up_to_date([](const DatabaseAccess&, const DatabaseAccess&) {});
}

}  // namespace ddlrepl::catalog
