#include "cli/follow/kept_rows.hpp"

#include <algorithm>

namespace ddlrepl::cli::follow {
namespace {

// The columns whose values the publisher sends to this follower.
Strings sent_columns(const core::TableChange& change, const Strings& publications) {
  Strings sent;
  for (const std::string& publication : publications) {
    if (!core::contains(change.covered_by, publication)) continue;
    const auto list = change.column_lists.find(publication);
    core::add_all(sent, list == change.column_lists.end() ? change.columns : list->second);
  }
  return sent;
}

Strings stored_columns(Session& target, const std::string& table) {
  return target.column(
      "SELECT attname FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND attgenerated "
      "= '' "
      "ORDER BY attnum",
      {table});
}

// The columns of a unique index that has no others than the candidates, or else all of those.
Strings key_among(Session& target, const std::string& table, const Strings& candidates) {
  const std::string key = target.value(R"(
    SELECT array_agg(attname) FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) place
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place] AND attnotnull AND attname = ANY ($2::name[])
    WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL
    GROUP BY indexrelid HAVING every(attname IS NOT NULL) LIMIT 1)",
                                       {table, array_of(candidates)});
  return key.empty() ? candidates : core::elements_of(key);
}

std::string row_text(const Strings& columns, const std::string& alias) {
  Strings values;
  for (const std::string& column : columns) values.push_back(alias + '.' + quoted_name(column));
  return "ROW(" + core::join(values, ", ") + ")::text COLLATE \"C\"";
}

}  // namespace

void refuse_loss_of_rows(const LocalTable& table, const std::string& why) {
  stop({.text = "replay would remove this subscriber's own rows from table " + table.name,
        .hint = "Move those rows to another table for now, or let them go with ddlrepl.approve.",
        .detail = why});
}

// A hash is enough to tell that a row is missing, but not to give a row its values.
std::string KeptRows::key_sql() const {
  return own_.empty() ? "hashtextextended(" + row_text(key_, "t") + ", 0)" : row_text(key_, "t");
}

KeptRows::KeptRows(Workplace& place, const core::TableChange& change, const LocalTable& table, Expected expected,
                   std::size_t number)
    : place_(&place), oid_(table.oid), expected_(expected) {
  const Strings sent = sent_columns(change, place.follower.publications);
  bool any_converted = false;
  for (const std::string& column : stored_columns(place.target, oid_)) {
    if (core::contains(change.changed_columns, column))
      any_converted |= core::contains(sent, column);
    else
      (core::contains(sent, column) ? key_ : own_).push_back(column);
  }
  if (own_.empty() && expected == Expected::nothing) return;
  key_ = key_among(place.target, oid_, key_);
  store_ = "pg_temp.ddlrepl_kept_" + std::to_string(number);
  std::string values = key_sql() + " AS \"?key?\"";
  for (const std::string& column : own_) values += ", " + quoted_name(column);
  Connection& target = place.target.direct();
  target.query("CREATE TABLE " + store_ + " AS SELECT " + values + " FROM " + table.alone() + " t");
  // Rows that are equal in all that the publisher sends may exchange their own values, and nobody could tell.
  if (any_converted && !own_.empty() &&
      target.holds("EXISTS (SELECT FROM " + store_ + " k GROUP BY \"?key?\" HAVING count(DISTINCT " +
                   row_text(own_, "k") + ") > 1)"))
    stop({.text = "cannot keep the values of column " + in_quotes(own_.front()) + " of table " + table.name +
                  ", which only this subscriber has",
          .hint = "Save the values, and then drop the column or set it to the same value in all rows.",
          .detail = "The publisher sends the rows again with new values, and the columns that it has left alone do "
                    "not tell the rows apart."});
}

// EXCEPT ALL would keep all keys in memory, while GROUP BY moves them to disk.
long long KeptRows::count_missing(const LocalTable& table, bool has_key) {
  const std::string now = " FROM " + table.alone() + " t";
  Connection& target = place_->target.direct();
  if (!has_key || expected_ != Expected::the_same)
    return std::stoll(target.value("SELECT count(*) - (SELECT count(*)" + now + ") FROM " + store_));
  return std::stoll(
      target.value("SELECT coalesce(sum(lacking), 0) FROM (SELECT sum(weight) FROM (SELECT \"?key?\", 1 FROM " +
                   store_ + " UNION ALL SELECT " + key_sql() + ", -1" + now +
                   ") both_sides (key, weight) GROUP BY key) keys (lacking) WHERE lacking > 0"));
}

// Of the rows that have the same key, the first gets the first one's values, and so on.
void KeptRows::restore_values(const LocalTable& table, const Strings& columns) {
  Strings assignments;
  for (const std::string& column : columns) assignments.push_back(quoted_name(column) + " = k." + quoted_name(column));
  const auto numbered = [](const std::string& key) {
    return "row_number() OVER (PARTITION BY " + key + ") AS \"?number?\"";
  };
  place_->target.queue("GRANT SELECT ON " + store_ + " TO " + quoted_name(table.owner));
  place_->authors.run(table.owner, "UPDATE " + table.alone() + " t SET " + core::join(assignments, ", ") +
                                       " FROM (SELECT ctid AS \"?place?\", " + key_sql() + " AS \"?key?\", " +
                                       numbered(key_sql()) + " FROM " + table.alone() + " t) r JOIN (SELECT *, " +
                                       numbered("\"?key?\"") + " FROM " + store_ +
                                       ") k USING (\"?key?\", \"?number?\") WHERE t.ctid = \"?place?\" AND " +
                                       row_text(columns, "t") + " <> " + row_text(columns, "k"));
  place_->target.queue("SET search_path = pg_catalog, pg_temp");
}

// An override may have dropped the table, or some of its columns.
void KeptRows::finish(bool approved) {
  if (store_.empty()) return;
  if (const LocalTable table = table_with_oid(*place_, oid_); !table.oid.empty()) {
    const Strings columns = stored_columns(place_->target, oid_);
    const auto is_gone = [&](const std::string& column) { return !core::contains(columns, column); };
    const bool has_key = std::ranges::none_of(key_, is_gone);
    if (const long long missing = approved || expected_ == Expected::nothing ? 0 : count_missing(table, has_key);
        missing > 0)
      refuse_loss_of_rows(table, "The publisher has sent all its rows again, and at least " + std::to_string(missing) +
                                     " of those here " + (missing == 1 ? "is" : "are") + " not among them.");
    Strings own = own_;
    std::erase_if(own, is_gone);
    if (has_key && !own.empty()) restore_values(table, own);
  }
  place_->target.queue("DROP TABLE " + store_);
}

}  // namespace ddlrepl::cli::follow
