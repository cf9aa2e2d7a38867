#include "cli/follow/missed_ddl.hpp"

#include "cli/follow/table_upkeep.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The publisher's table is made in the place of this one for a moment. It does not need its parents.
Strings publishers_parts(Workplace& place, const core::TableChange& change, const LocalTable& table,
                         const Creator& create, bool with_access) {
  std::vector<core::Command> steps;
  for (const std::string& sql : change.definition) steps.push_back({sql, core::Language::qualified});
  for (const std::string& sql : change.ties) {
    const auto has = [&](const char* clause) { return sql.find(clause) != std::string::npos; };
    if (sql.starts_with("CREATE ") || has(" FOREIGN KEY ") || sql.ends_with(" ENABLE ROW LEVEL SECURITY") ||
        (with_access && (sql.starts_with("GRANT ") || has(" OWNER TO "))))
      steps.push_back({sql, core::Language::qualified});
  }
  create({});
  place.target.queue("SAVEPOINT trial");
  place.target.queue("DROP TABLE " + table.name + " CASCADE");
  create(steps);
  Strings parts = describe_parts(place, find_table(place, change.name).value(), with_access);
  place.target.direct().query("ROLLBACK TO trial; RELEASE trial");
  return parts;
}

// It stays the same when the table is renamed.
std::string without_name(const std::string& part, const LocalTable& table) {
  return core::join(core::split(part, table.name), "");
}

[[noreturn]] void refuse(const LocalTable& table, const std::string& hint, const std::string& detail) {
  stop({.text = "table " + table.name + " is entering the publication, and differs from the publisher's",
        .hint = hint,
        .detail = detail});
}

}  // namespace

// A key of the table to itself leads out of the publication by now, so the publisher has left it out.
void note_own_parts(Workplace& place, const core::TableChange& change, const LocalTable& table, const Creator& create) {
  const Strings theirs = publishers_parts(place, change, table, create, true);
  Strings own;
  for (const std::string& part : describe_parts(place, table, true))
    if (!core::contains(theirs, part) && part.find(" REFERENCES " + table.name + '(') == std::string::npos)
      own.push_back(without_name(part, table));
  place.target.tell("UPDATE ddlrepl.followed_tables SET own_parts = $2 WHERE relation = $1::oid",
                    {table.oid, array_of(own)});
}

void require_publishers_definition(Workplace& place, const core::TableChange& change, const LocalTable& table,
                                   const Creator& create, bool comes_back, bool is_approved) {
  const Strings present = describe_parts(place, table, comes_back);
  const Strings wanted = publishers_parts(place, change, table, create, comes_back);
  for (const std::string& part : wanted)
    if (!core::contains(present, part))
      refuse(table, "Drop it here, and it will be created.  To keep it as it is, skip the event.",
             "The publisher has: " + part);
  if (!comes_back || is_approved) return;
  const Strings own = place.target.column(
      "SELECT unnest(own_parts) FROM ddlrepl.followed_tables WHERE relation = $1::oid", {table.oid});
  for (const std::string& part : present)
    if (!core::contains(wanted, part) && !core::contains(own, without_name(part, table)))
      refuse(table, "Remove that here.  If it is this subscriber's own, keep it with ddlrepl.approve.",
             "The publisher may have removed this while the table was outside: " + part);
}

}  // namespace ddlrepl::cli::follow
