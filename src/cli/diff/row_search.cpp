#include "cli/diff/row_search.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace ddlrepl::cli::diff {
namespace {

constexpr std::size_t kRowsPerRead = 10000;
constexpr int kRangesWithoutHelp = 5;
const std::string kLimit = " LIMIT " + std::to_string(kRowsPerRead);

struct KeyColumn {
  std::string name;
  std::string type;
  std::string operator_schema;  // The search path has only pg_catalog, so the key's operators need their schema.
  bool operator==(const KeyColumn&) const = default;
};

// The replica identity's index or the primary key, if all its columns are being compared.
std::vector<KeyColumn> read_key(Connection& connection, const TableSql& side, const Strings& columns) {
  std::vector<KeyColumn> key;
  for (const ResultRow& row : connection.query(R"(
         SELECT attname, format_type(atttypid, atttypmod), CASE WHEN opcmethod = 403 AND opcdefault THEN opcnamespace::regnamespace END
         FROM (SELECT * FROM pg_index WHERE indrelid = $1::regclass AND indisvalid AND (indisprimary OR indisreplident)
               ORDER BY indisreplident DESC LIMIT 1) i
         CROSS JOIN generate_series(0, indnkeyatts - 1) place
         JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[place]
         JOIN pg_opclass c ON c.oid = indclass[place] ORDER BY place)",
                                               {side.table})) {
    if (!core::contains(columns, row[0])) return {};
    key.push_back({.name = row[0], .type = row[1], .operator_schema = row[2]});
  }
  return key;
}

Strings names_of(const std::vector<KeyColumn>& key) {
  Strings names;
  for (const KeyColumn& column : key) names.push_back(column.name);
  return names;
}

class SearchOfTwoSides : public RowSearch {
 public:
  SearchOfTwoSides(Connection& publisher, Connection& subscriber, ComparedTable table, std::vector<KeyColumn> key)
      : publisher_(publisher),
        subscriber_(subscriber),
        table_(std::move(table)),
        key_(std::move(key)),
        key_list_(publisher.identifiers(names_of(key_))) {}

 protected:
  Connection& connection(Side side) const { return side == Side::publisher ? publisher_ : subscriber_; }
  const TableSql& sql(Side side) const { return side == Side::publisher ? table_.publisher : table_.subscriber; }

  // As the server shows a key in its own messages: (id)=(7).
  std::string label_expression(Side side) const {
    if (key_.empty()) return "left(" + sql(side).text + ", 200)";
    return publisher_.literal('(' + core::join(names_of(key_), ", ") + ")=") + " || ROW(" + key_list_ + ")::text";
  }

  void ask_for_checksums(Connection& publisher, Connection& subscriber, const std::string& condition) const {
    publisher.send(table_.publisher.checksum_query() + condition);
    subscriber.send(table_.subscriber.checksum_query() + condition);
  }

  static bool checksums_agree(Connection& publisher, Connection& subscriber,
                              const std::function<void(std::size_t)>& on_rows_read) {
    const ResultRow checksum = publisher.receive().at(0);
    on_rows_read(std::stoull(checksum[0]));
    return checksum == subscriber.receive().at(0);
  }

  Connection& publisher_;
  Connection& subscriber_;
  ComparedTable table_;
  std::vector<KeyColumn> key_;
  std::string key_list_;
};

// Each statement reads one range through the index, so no lock or snapshot is held for long. If the two sides sort the
// key differently, the ranges still cover all rows, and a row that falls into another range is only a suspect.
class KeyRangeSearch : public SearchOfTwoSides {
 public:
  KeyRangeSearch(Connection& publisher, Connection& subscriber, ComparedTable table, std::vector<KeyColumn> key,
                 HelperSource helpers)
      : SearchOfTwoSides(publisher, subscriber, std::move(table), std::move(key)), helpers_(std::move(helpers)) {}

  void scan(const SuspectHandler& on_suspects, const std::function<void(std::size_t)>& on_rows_read) override {
    std::vector<SuspectRow> suspects;
    // Settling suspects means waiting for the subscriber, so they are gathered over many ranges.
    const auto add_suspect = [&](const SuspectRow& row) {
      suspects.push_back(row);
      return suspects.size() < kRowsPerRead || on_suspects(std::exchange(suspects, {}));
    };
    std::optional<std::string> rest = "";
    for (int round = 1; rest; round++) {
      // A small table is done before a helper has connected, and helpers cannot read in the caller's transactions.
      const bool wants_help = round > kRangesWithoutHelp && !publisher_.in_transaction();
      const std::span<ConnectionPair> helpers = wants_help ? helpers_() : std::span<ConnectionPair>();
      for (const std::string& range : ranges_that_differ(rest, helpers, on_rows_read)) {
        if (!compare_range(range, add_suspect)) return;
      }
    }
    on_suspects(suspects);
  }

  std::map<RowKey, RowState> fetch(Side side, const std::vector<RowKey>& keys) override {
    Strings rows;
    for (const RowKey& key : keys) rows.push_back('(' + literals(key) + ')');
    std::map<RowKey, RowState> states;
    for (const ResultRow& row :
         connection(side).query("SELECT " + sql(side).hash + ", xmin::text || ctid::text, " + label_expression(side) +
                                ", " + key_list_ + ' ' + sql(side).rows + " AND (" + key_list_ + ") " + qualified("=") +
                                " ANY (VALUES " + core::join(rows, ", ") + ")")) {
      states[RowKey(row.begin() + 3, row.end())] = {.content = row[0], .version = row[1], .label = row[2], .count = 1};
    }
    return states;
  }

  std::string lock_query(const RowKey& key) const override {
    return "SELECT " + table_.publisher.rows + " AND " + comparison("=", key) + " FOR SHARE";
  }

 private:
  std::string qualified(const std::string& sign) const {
    return "OPERATOR(" + key_[0].operator_schema + '.' + sign + ')';
  }

  std::string literals(const RowKey& key) const {
    Strings values;
    for (std::size_t i = 0; i < key_.size(); i++) values.push_back(publisher_.literal(key[i]) + "::" + key_[i].type);
    return core::join(values, ", ");
  }

  std::string comparison(const std::string& sign, const RowKey& key) const {
    return '(' + key_list_ + ") " + qualified(sign) + " (" + literals(key) + ')';
  }

  // `rest` is the condition for the rows that no range has had yet, or nothing after the last range.
  std::string next_range(std::optional<std::string>& rest) {
    const std::string above = rest.value_or("");
    const std::vector<ResultRow> last =
        publisher_.query("SELECT " + key_list_ + ' ' + table_.publisher.rows + above + " ORDER BY " + key_list_ +
                         " OFFSET " + std::to_string(kRowsPerRead - 1) + " LIMIT 1");
    rest = last.empty() ? std::nullopt : std::optional(" AND " + comparison(">", last[0]));
    return above + (last.empty() ? "" : " AND " + comparison("<=", last[0]));
  }

  // Compares the checksums of the next ranges at once: one for each helper, and the last on this job's own connections.
  Strings ranges_that_differ(std::optional<std::string>& rest, std::span<ConnectionPair> helpers,
                             const std::function<void(std::size_t)>& on_rows_read) {
    const auto publisher = [&](std::size_t i) -> auto& {
      return i < helpers.size() ? helpers[i].publisher : publisher_;
    };
    const auto subscriber = [&](std::size_t i) -> auto& {
      return i < helpers.size() ? helpers[i].subscriber : subscriber_;
    };
    Strings ranges;
    for (std::size_t i = 0; i <= helpers.size() && rest; i++) {
      ranges.push_back(next_range(rest));
      ask_for_checksums(publisher(i), subscriber(i), ranges.back());
    }
    Strings differing;
    for (std::size_t i = 0; i < ranges.size(); i++) {
      if (!checksums_agree(publisher(i), subscriber(i), on_rows_read)) differing.push_back(ranges[i]);
    }
    return differing;
  }

  // Calls `on_row` with the key and hash of each row in the range, until it returns false. Returns whether it never
  // did.
  bool read_range(Side side, const std::string& range,
                  const std::function<bool(const RowKey&, const std::string&)>& on_row) {
    for (std::string above;;) {
      const std::vector<ResultRow> rows =
          connection(side).query("SELECT " + key_list_ + ", " + sql(side).hash + " AS \"?hash?\" " + sql(side).rows +
                                 range + above + " ORDER BY " + key_list_ + kLimit);
      for (const ResultRow& row : rows) {
        if (!on_row(RowKey(row.begin(), row.end() - 1), row.back())) return false;
      }
      if (rows.size() < kRowsPerRead) return true;
      above = " AND " + comparison(">", rows.back());
    }
  }

  bool compare_range(const std::string& range, const std::function<bool(const SuspectRow&)>& add_suspect) {
    std::map<RowKey, std::string> unmatched;
    read_range(Side::publisher, range, [&](const RowKey& key, const std::string& hash) {
      unmatched[key] = hash;
      return true;
    });
    const auto match = [&](const RowKey& key, const std::string& hash) {
      const auto published = unmatched.extract(key);
      return (published && published.mapped() == hash) || add_suspect({.key = key, .is_missing = false});
    };
    return read_range(Side::subscriber, range, match) &&
           std::all_of(unmatched.begin(), unmatched.end(),
                       [&](const auto& row) { return add_suspect({.key = row.first, .is_missing = true}); });
  }

  HelperSource helpers_;
};

// Reads the hashes of a table's rows in ascending order, each with the number of rows that have it.
class HashCursor {
 public:
  HashCursor(Connection& connection, const TableSql& sql, const std::string& after)
      : connection_(connection), has_own_transaction_(!connection.in_transaction()) {
    if (has_own_transaction_) connection.query("BEGIN READ ONLY");
    connection.query("DECLARE hashes CURSOR FOR SELECT h, count(*) FROM (SELECT " + sql.hash + " COLLATE \"C\" " +
                     sql.rows + ") t (h) WHERE h > " + connection.literal(after) + " GROUP BY h ORDER BY h");
  }

  // Null at the end.
  const ResultRow* current() {
    if (next_ == rows_.size()) {
      rows_ = connection_.query("FETCH " + std::to_string(kRowsPerRead) + " FROM hashes");
      next_ = 0;
    }
    return rows_.empty() ? nullptr : &rows_[next_];
  }

  void advance() { next_++; }
  void close() { connection_.query(has_own_transaction_ ? "ROLLBACK" : "CLOSE hashes"); }

 private:
  Connection& connection_;
  bool has_own_transaction_;
  std::vector<ResultRow> rows_;
  std::size_t next_ = 0;
};

// The servers sort the hashes, and the two lists are merged here. Each look at a row reads the whole table.
class RowHashSearch : public SearchOfTwoSides {
 public:
  using SearchOfTwoSides::SearchOfTwoSides;

  void scan(const SuspectHandler& on_suspects, const std::function<void(std::size_t)>& on_rows_read) override {
    ask_for_checksums(publisher_, subscriber_, "");
    if (checksums_agree(publisher_, subscriber_, on_rows_read)) return;
    for (std::string after;;) {
      const std::vector<SuspectRow> suspects = next_suspects(after);
      if (!on_suspects(suspects) || suspects.size() < kRowsPerRead) return;
      after = suspects.back().key[0];
    }
  }

  std::map<RowKey, RowState> fetch(Side side, const std::vector<RowKey>& keys) override {
    Strings hashes;
    for (const RowKey& key : keys) hashes.push_back(key[0]);
    std::map<RowKey, RowState> states;
    for (const ResultRow& row : connection(side).query(
             "SELECT " + sql(side).hash + ", count(*), sum(hashtidextended(ctid, xmin::text::bigint)), min((" +
                 label_expression(side) + ") COLLATE \"C\") " + sql(side).rows + " AND " + sql(side).hash +
                 " COLLATE \"C\" IN (SELECT unnest($1::text[])) GROUP BY 1",
             {array_of(hashes)})) {
      states[{row[0]}] = {.content = row[1], .version = row[2], .label = row[3], .count = std::stoll(row[1])};
    }
    return states;
  }

  std::string lock_query(const RowKey& key) const override {
    return "SELECT " + table_.publisher.rows + " AND " + table_.publisher.hash + " = " + publisher_.literal(key[0]) +
           " FOR SHARE";
  }

 private:
  std::vector<SuspectRow> next_suspects(const std::string& after) {
    HashCursor published(publisher_, table_.publisher, after);
    HashCursor subscribed(subscriber_, table_.subscriber, after);
    std::vector<SuspectRow> suspects;
    while (suspects.size() < kRowsPerRead) {
      const ResultRow* a = published.current();
      const ResultRow* b = subscribed.current();
      if (a == nullptr && b == nullptr) break;
      const int order = a == nullptr ? 1 : b == nullptr ? -1 : a->front().compare(b->front());
      if (order != 0 || *a != *b)
        suspects.push_back({.key = {order <= 0 ? a->front() : b->front()},
                            .is_missing = order < 0 || (order == 0 && std::stoll(a->back()) > std::stoll(b->back()))});
      if (order <= 0) published.advance();
      if (order >= 0) subscribed.advance();
    }
    published.close();
    subscribed.close();
    return suspects;
  }
};

}  // namespace

std::unique_ptr<RowSearch> choose_search(Connection& publisher, Connection& subscriber, const ComparedTable& table,
                                         const HelperSource& helpers) {
  const std::vector<KeyColumn> key = read_key(publisher, table.publisher, table.columns);
  // A comparison of rows takes one operator name for all columns.
  const bool has_ranges =
      !key.empty() && !key[0].operator_schema.empty() && key == read_key(subscriber, table.subscriber, table.columns) &&
      std::all_of(key.begin(), key.end(),
                  [&](const KeyColumn& column) { return column.operator_schema == key[0].operator_schema; });
  if (has_ranges) return std::make_unique<KeyRangeSearch>(publisher, subscriber, table, key, helpers);
  return std::make_unique<RowHashSearch>(publisher, subscriber, table, key);
}

}  // namespace ddlrepl::cli::diff
