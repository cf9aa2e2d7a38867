// Finding the rows of a table that are not alike on both sides, while the table is being written to.
#pragma once

#include "cli/diff/table_sql.hpp"

namespace ddlrepl::cli::diff {

// The values of a row's key or, where there is no usable key, the hash of the whole row.
using RowKey = ResultRow;

// What one side has under a key. All fields are empty if it has nothing.
struct RowState {
  std::string content{};  // equal on both sides if the rows are
  std::string version{};  // changes with every write, even one that restores earlier content
  std::string label{};    // names the row in the report
  long long count = 0;
};

struct SuspectRow {
  RowKey key;
  bool is_missing;  // on the subscriber
};

enum class Side { publisher, subscriber };

struct ConnectionPair {
  Connection publisher;
  Connection subscriber;
};

// Gives the connections of the jobs that have no table left, and can help with this one.
using HelperSource = std::function<std::vector<ConnectionPair>&()>;

class RowSearch {
 public:
  // Takes keys whose rows differed when they were read, perhaps only because of lag. Returns whether to go on.
  using SuspectHandler = std::function<bool(const std::vector<SuspectRow>&)>;

  virtual ~RowSearch() = default;

  // Goes through the table once, in bounded memory. It leaves no transaction open while the handler runs.
  // If the caller has opened one on each side, it reads in those.
  virtual void scan(const SuspectHandler& on_suspects, const std::function<void(std::size_t)>& on_rows_read) = 0;

  virtual std::map<RowKey, RowState> fetch(Side side, const std::vector<RowKey>& keys) = 0;

  // A query that locks the key's rows on the publisher.
  virtual std::string lock_query(const RowKey& key) const = 0;
};

// By ranges of the key if both sides have the same one, and otherwise by the hashes of whole rows.
std::unique_ptr<RowSearch> choose_search(Connection& publisher, Connection& subscriber, const ComparedTable& table,
                                         const HelperSource& helpers);

}  // namespace ddlrepl::cli::diff
