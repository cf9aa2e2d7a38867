#include "subscription/joined_filters.hpp"

#include "pg/relations.hpp"

namespace ddlrepl::subscription {
namespace {

// For each table that the publications carry, their filters. They are empty if one of them sends all rows.
std::map<std::string, std::string> filters_of(const core::Strings& publications, const Publisher& publisher) {
  core::Strings names;
  for (const std::string& name : publications) names.push_back(pg::literal(name));
  std::map<std::string, std::string> filters;
  for (const core::Strings& row : publisher.query(
           "SELECT schemaname::text, tablename::text, "
           "CASE WHEN count(filter) = count(*) THEN string_agg(DISTINCT filter, ' OR ' ORDER BY filter) END "
           "FROM (SELECT *, to_jsonb(t) ->> 'rowfilter' AS filter FROM pg_publication_tables t "
           "WHERE pubname = ANY (ARRAY[" +
               core::join(names, ", ") + "]::name[])) tables GROUP BY 1, 2",
           3))
    filters[core::QualifiedName{row[0], row[1]}.text()] = row[2];
  return filters;
}

bool any_row_passes_only_one(const core::QualifiedName& table, const std::string& filter, const std::string& other,
                             const Publisher& publisher) {
  const auto passes = [](const std::string& one) { return one.empty() ? "true" : "((" + one + ") IS TRUE)"; };
  return filter != other && !publisher
                                 .query("SELECT '' FROM " + pg::qualified(table) + " WHERE " + passes(filter) + " <> " +
                                            passes(other) + " LIMIT 1",
                                        1)
                                 .empty();
}

pg::Message other_share(const core::QualifiedName& table, const std::string& way_on) {
  return {.sqlstate = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          .text = "other row filters would apply to table " + pg::quoted(table.text()) + " from now on",
          .hint = way_on + ", and then call ddlrepl.resync for the table on the publisher.",
          .detail = "The rows that are here have been chosen by the earlier filters."};
}

}  // namespace

void require_same_share(const core::TableChange& table) {
  core::Strings others = publications_of(my_subscription());
  const std::size_t changed = std::erase_if(others, [&](const std::string& publication) {
    return core::contains(table.entering, publication) || core::contains(table.leaving, publication);
  });
  if (changed > 0 && !others.empty() && !filters_of(others, Publisher(my_subscription()))[table.name.text()].empty())
    pg::fail(other_share(table.name, "Call ddlrepl.approve"));
}

std::optional<pg::Message> find_other_share(const Subscription& subscription, const core::Strings& earlier,
                                            const std::vector<Oid>& tables, const Publisher& publisher) {
  if (tables.empty() || earlier == publications_of(subscription)) return std::nullopt;
  const auto before = filters_of(earlier, publisher);
  const auto after = filters_of(publications_of(subscription), publisher);
  for (Oid table : tables)
    if (const std::string name = pg::name_of(table).text();
        before.contains(name) && after.contains(name) &&
        any_row_passes_only_one(pg::name_of(table), before.at(name), after.at(name), publisher))
      return other_share(pg::name_of(table), "Give the option copy_data = false");
  return std::nullopt;
}

}  // namespace ddlrepl::subscription
