// Copies tables from one snapshot, several at a time.
#pragma once

#include "cli/progress.hpp"
#include "cli/endpoint.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// A read-only transaction in an exported snapshot.
Connection join_snapshot(const Endpoint& publisher, const std::string& snapshot, int lock_timeout);

// Each reader locks its own tables at the start: a later request would queue behind an ALTER TABLE that is itself
// waiting for another reader. It lets go of each table once that is copied.
class TableReaders {
 public:
  TableReaders(const Endpoint& publisher, const std::string& snapshot, std::vector<PublishedTable> tables,
               const CommandOptions& options);

  // Returns the number of rows.
  long long copy_to(const Endpoint& subscriber, ProgressLine& progress);

 private:
  struct TableReader {
    Connection connection;
    std::vector<PublishedTable> tables{};  // locked in this order, and copied in reverse
  };
  static long long copy_share(TableReader& reader, const Endpoint& subscriber, ProgressLine& progress);

  std::vector<TableReader> readers_;
  std::size_t count_;
};

}  // namespace ddlrepl::cli::clone
