#include "cli/follow/missed_ddl.hpp"

#include "cli/follow/table_upkeep.hpp"
#include "core/entering_tables.hpp"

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

[[noreturn]] void refuse(const core::OutcomeReport& report) {
  stop({.text = report.text, .hint = report.hint, .detail = report.detail});
}

}  // namespace

// A key of the table to itself leads out of the publication by now, so the publisher has left it out.
void note_own_parts(Workplace& place, const core::TableChange& change, const LocalTable& table, const Creator& create) {
  const Strings theirs = publishers_parts(place, change, table, create, true);
  Strings own;
  for (const std::string& part : describe_parts(place, table, true))
    if (!core::contains(theirs, part) && part.find(" REFERENCES " + table.name + '(') == std::string::npos)
      own.push_back(core::without_table_name(part, table.name));
  place.target.tell("UPDATE ddlrepl.followed_tables SET own_parts = $2 WHERE relation = $1::oid",
                    {table.oid, array_of(own)});
}

void require_publishers_definition(Workplace& place, const core::TableChange& change, const LocalTable& table,
                                   const Creator& create, bool comes_back, bool is_approved) {
  const Strings present = describe_parts(place, table, comes_back);
  const Strings wanted = publishers_parts(place, change, table, create, comes_back);
  for (const std::string& part : wanted)
    if (!core::contains(present, part)) refuse(core::report_lacking_part(table.name, part));
  if (!comes_back || is_approved) return;
  const Strings own = place.target.column(
      "SELECT unnest(own_parts) FROM ddlrepl.followed_tables WHERE relation = $1::oid", {table.oid});
  for (const std::string& part : present)
    if (!core::contains(wanted, part) && !core::contains(own, core::without_table_name(part, table.name)))
      refuse(core::report_lost_part(table.name, part));
}

}  // namespace ddlrepl::cli::follow
