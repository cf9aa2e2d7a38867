#include "cli/follow/statement.hpp"

#include <algorithm>

#include "cli/follow/column_text.hpp"
#include "cli/follow/followed_tables.hpp"

namespace ddlrepl::cli::follow {
namespace {

// The table and those that inherit from it, each with whether it has the column $2 already.
constexpr const char* kFamily = R"(
  WITH RECURSIVE family (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = oid)
  SELECT oid, oid::regclass, (SELECT format_type(atttypid, atttypmod) FROM pg_attribute
                              WHERE attrelid = oid AND attname = $2 AND NOT attisdropped),
         (SELECT relkind = 'r' FROM pg_class c WHERE c.oid = family.oid)
  FROM family)";

class Fills {
 public:
  Fills(Statement& statement, const AlterTable& alter)
      : statement_(statement),
        place_(statement.place),
        words_(statement.words),
        change_(*statement.change()),
        alter_(alter) {}

  void run(bool as_sent) {
    const bool resent = std::ranges::any_of(change_.tables, &core::TableChange::resent);
    const std::vector<AddedColumn> columns = added_columns(words_, alter_);
    const std::vector<WordRange> expressions =
        as_sent && resent ? conversions(words_, alter_) : std::vector<WordRange>();
    if ((columns.empty() && expressions.empty()) || (table_ = statement_.find_relation(alter_.table)).empty()) return;
    // The expression may call a temporary function, which is not here.
    if (!expressions.empty() && is_empty())
      for (const WordRange& expression : expressions) statement_.edits.push_back({words_.span(expression), "NULL"});
    for (const AddedColumn& column : columns) {
      const std::vector<ResultRow> family = place_.target.ask(kFamily, {table_, column.name});
      if (as_sent && !resent && !statement_.is_approved && !is_dropped_first(column))
        require_no_old_values(column, family);
      // Where the rows are sent, a null only stands in for their values. It is not for this subscriber's own
      // partitions.
      const auto fill = change_.fills.find(column.name);
      if (fill != change_.fills.end() && (fill->second || !resent || is_empty())) replace_default(column, family);
    }
  }

 private:
  bool is_empty() const {
    return std::ranges::none_of(place_.target.ask(kFamily, {table_, ""}), [&](const ResultRow& member) {
      return member[3] == "t" && has_rows(place_, table_with_oid(place_, member[0]));
    });
  }

  // Whether a subcommand begins with this verb, and goes on with the column and then that phrase.
  bool has_subcommand(const char* verb, const AddedColumn& column, const char* phrase) const {
    return std::ranges::any_of(alter_.subcommands, [&](const WordRange& subcommand) {
      std::size_t at = subcommand.first + (words_.are(subcommand.first + 1, "column") ? 2 : 1);
      if (words_.are(at, "if exists")) at += 2;
      return words_.are(subcommand.first, verb) && words_.name(at) == column.name && words_.are(at + 1, phrase);
    });
  }
  bool is_dropped_first(const AddedColumn& column) const { return has_subcommand("drop", column, ""); }

  std::string fill_of(const AddedColumn& column) const {
    const std::optional<std::string>& value = change_.fills.at(column.name);
    return value ? quoted_string(*value) : "NULL";
  }

  void replace_default(const AddedColumn& column, const std::vector<ResultRow>& family) {
    if (column.default_value)
      statement_.edits.push_back({words_.span(*column.default_value), ' ' + fill_of(column) + ' '});
    else
      statement_.edits.push_back({words_.after(column.subcommand.end - 1), " DEFAULT " + fill_of(column)});
    if (has_subcommand("alter", column, "set default")) return;
    const std::string action =
        column.default_value ? " SET DEFAULT " + words_.written(*column.default_value) : " DROP DEFAULT";
    for (const ResultRow& member : family)
      if (member[2].empty() || is_dropped_first(column))
        statement_.afterwards.push_back("ALTER TABLE ONLY " + member[1] + " ALTER " + quoted_name(column.name) +
                                        action);
  }

  // The publisher's table may have had the column too, and then its values stay as they do here.
  bool is_new_on_publisher(const std::string& table, const std::string& column) const {
    return change_.outcome && std::ranges::any_of(change_.outcome->objects, [&](const core::ObjectOutcome& object) {
             return object.identity == table && object.columns.contains(column) &&
                    object.columns.at(column).changed.contains("type");
           });
  }

  // IF NOT EXISTS, or a child that has the column, would pass this subscriber's values off as the publisher's.
  void require_no_old_values(const AddedColumn& column, const std::vector<ResultRow>& family) {
    if (!family.front()[2].empty() && words_.find("if not exists", column.subcommand) == column.subcommand.end) return;
    const std::string wanted = change_.fills.contains(column.name) ? fill_of(column)
                               : column.default_value              ? words_.written(*column.default_value)
                                                                   : "NULL";
    for (const ResultRow& member : family) {
      if (member[2].empty() || member[3] != "t" || !is_new_on_publisher(member[1], column.name)) continue;
      place_.authors.get_ready(statement_.event.role_name);
      statement_.settings.apply(statement_.event, statement_.language);
      const long long others = place_.authors.run(
          statement_.event.role_name, "SELECT FROM ONLY " + member[1] + " WHERE ROW(" + quoted_name(column.name) +
                                          ")::text <> ROW((" + wanted + ")::" + member[2] + ")::text LIMIT 1");
      statement_.settings.restore();
      if (others > 0)
        stop({.text = "column " + in_quotes(column.name) + " of table " + member[1] +
                      " is new on the publisher, and already has other values here",
              .hint = "Rename or drop it here, or keep its values with ddlrepl.approve."});
    }
  }

  Statement& statement_;
  Workplace& place_;
  const SqlWords& words_;
  const core::SchemaChange& change_;
  const AlterTable& alter_;
  std::string table_;
};

}  // namespace

void use_publishers_values(Statement& statement, bool as_sent) {
  const AlterTable alter(statement.words);
  if (statement.change() != nullptr && !alter.subcommands.empty()) Fills(statement, alter).run(as_sent);
}

}  // namespace ddlrepl::cli::follow
