#include "cli/diff/views.hpp"

#include "cli/follow/share.hpp"

namespace ddlrepl::cli::diff {
namespace {

constexpr int kSteadyRounds = 3;

constexpr const char* kViews = R"(
  SELECT name, schema_name, caveat, picks_spelling
  FROM (SELECT schema_name || '.' || name AS name, schema_name FROM ddlrepl.translated_pieces() WHERE kind = 'view') views,
    ddlrepl.view_traits(name::regclass) ORDER BY 1)";

constexpr const char* kColumns = R"(
  SELECT attname, format_type(coalesce(nullif(typbasetype, 0), t.oid), -1)
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum)";

struct View {
  std::string name;
  std::string schema;
  std::string caveat;  // what else than the rows its answer depends on
  bool picks_spelling;
};

struct Queries {
  std::string publisher;
  std::string subscriber;
};

// Nothing if the subscriber lacks the view or a column of it, which is a difference of the schema.
std::optional<Queries> queries_for(const View& view, Connection& publisher, Connection& subscriber,
                                   const IgnorePatterns& ignored) {
  const std::string name_here = follow::name_on_subscriber(subscriber, view.name);
  const std::vector<ResultRow> columns = subscriber.query(kColumns, {name_here});
  if (columns.empty() || columns.size() != publisher.query(kColumns, {view.name}).size()) return std::nullopt;
  Strings names;
  Strings definitions;
  Strings values;
  for (const ResultRow& column : columns) {
    const std::string& type = column[1];
    const std::string name = 'c' + std::to_string(names.size() + 1);
    names.push_back(name);
    definitions.push_back(name + ' ' + type);
    if (ignored.matches("column", view.name + '.' + column[0], view.schema, "")) continue;
    const bool is_string = core::contains({"text", "character varying", "bpchar"}, type);
    values.push_back(type == "numeric"                  ? "trim_scale(" + name + ')'
                     : is_string && view.picks_spelling ? "lower(rtrim(" + name + ") COLLATE \"und-x-icu\")"
                     : type == "bpchar"                 ? name + "::text"
                                                        : name);
  }
  const auto checksum = [&](const std::string& source) {
    const std::string text = "ROW(" + core::join(values, ", ") + ")::text";
    return TableSql{.rows = "FROM " + source, .text = text, .number = number_of_md5("md5(" + text + ')')}
        .checksum_query();
  };
  return Queries{.publisher = checksum("ddlrepl.view_answers(" + publisher.literal(view.name) + ") answers (" +
                                       core::join(definitions, ", ") + ')'),
                 .subscriber = checksum(name_here + " answers (" + core::join(names, ", ") + ')')};
}

struct Answer {
  ResultRow checksum{};
  std::string error{};

  bool operator==(const Answer&) const = default;
};

// A view may fail by itself, as when it divides by zero. The savepoint also releases its locks.
Answer answer_of(Connection& side, const std::string& query) {
  const bool has_snapshot = side.in_transaction();
  side.query(has_snapshot ? "SAVEPOINT answer" : "BEGIN READ ONLY");
  Answer answer;
  try {
    answer.checksum = side.query(query).at(0);
  } catch (const CommandFailure& failure) {
    const std::string kind = failure.first().sqlstate.substr(0, 2);
    if (kind.empty() || core::contains({"08", "53", "57", "58"}, kind)) throw;
    answer.error = failure.what();
  }
  side.query(has_snapshot ? "ROLLBACK TO answer; RELEASE answer" : "ROLLBACK");
  return answer;
}

std::optional<Difference> compare_view(const RowComparison& comparison, const View& view, Connection& publisher,
                                       Connection& subscriber) {
  const std::optional<Queries> queries = queries_for(view, publisher, subscriber, comparison.ignored);
  if (!queries) return std::nullopt;
  const auto read = [&] {
    const Answer there = answer_of(publisher, queries->publisher);
    if (!publisher.in_transaction())
      catch_up(publisher, subscriber, comparison.subscriptions, comparison.options.timeout);
    return std::pair(there, answer_of(subscriber, queries->subscriber));
  };
  const auto pass_over = [&](const std::string& why) {
    print_message("warning", Problem{.text = "could not compare the answers of view " + view.name, .detail = why});
    return std::nullopt;
  };
  const auto first = read();
  const auto& [there, here] = first;
  if (!there.error.empty()) return pass_over(there.error);
  if (there == here) return std::nullopt;
  for (int round = 1; round < kSteadyRounds && !publisher.in_transaction(); round++) {
    const auto again = read();
    if (again.first == again.second) return std::nullopt;
    if (again != first) return pass_over("They kept changing.");
  }
  if (here.error.empty() && !view.caveat.empty()) return pass_over("They differ, but depend on " + view.caveat + '.');
  return Difference{.kind = Difference::Kind::rows,
                    .key = {.identity = view.name, .type = "view"},
                    .changes = {{.property = "row count",
                                 .publisher = there.checksum[0],
                                 .subscriber = here.error.empty() ? here.checksum[0] : here.error}}};
}

}  // namespace

std::vector<Difference> compare_views(const RowComparison& comparison, Connection& publisher, Connection& subscriber) {
  std::vector<Difference> differences;
  if (!publisher.holds("to_regproc('ddlrepl.view_answers') IS NOT NULL")) {
    print_message("warning", Problem{.text = "could not compare the answers of views",
                                     .hint = "Run ALTER EXTENSION ddlrepl UPDATE on the publisher."});
    return differences;
  }
  for (Connection* side : {&publisher, &subscriber}) side->query("SET bytea_output = escape");
  for (const ResultRow& row : publisher.query(kViews)) {
    const View view{.name = row[0], .schema = row[1], .caveat = row[2], .picks_spelling = row[3] == "t"};
    if (comparison.ignored.matches("view", view.name, view.schema, "")) continue;
    if (auto difference = compare_view(comparison, view, publisher, subscriber))
      differences.push_back(std::move(*difference));
  }
  return differences;
}

}  // namespace ddlrepl::cli::diff
