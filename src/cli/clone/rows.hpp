// Copies tables from one snapshot, several at a time.
#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "cli/diff/ignore.hpp"
#include "cli/endpoint.hpp"
#include "cli/progress.hpp"
#include "cli/scope.hpp"

namespace ddlrepl::cli::clone {

// A read-only transaction in an exported snapshot.
Connection join_snapshot(const Endpoint& publisher, const std::string& snapshot, int lock_timeout);

struct CopiedRows {
  long long rows = 0;
  std::size_t kept_tables = 0;

  void operator+=(const CopiedRows& more) {
    rows += more.rows;
    kept_tables += more.kept_tables;
  }
};

// Each reader locks its own tables at the start: a later request would queue behind an ALTER TABLE that is itself
// waiting for another reader. It lets go of each table once that is copied.
//
// A clone splits a large table among the readers, by ranges of pages. mend does not, since others read its tables.
class TableReaders {
 public:
  TableReaders(const Endpoint& publisher, const std::string& snapshot, std::vector<PublishedTable> tables,
               const CommandOptions& options);

  // Says what each table is called on the subscriber. One that gets an empty name is not copied.
  void redirect(const std::function<std::string(const PublishedTable&)>& name_here);

  // With `may_keep`, a table that already has the right rows is left alone.
  CopiedRows copy_to(const Endpoint& subscriber, ProgressLine& progress, bool may_keep = false);

 private:
  // The first reader that comes to the table decides for all of its parts.
  struct TableJob {
    PublishedTable table;
    std::string name_here{};
    std::size_t parts = 1;
    std::mutex mutex{};
    std::size_t begun_parts = 0;
    std::atomic<std::size_t> ended_parts = 0;
    bool is_kept = false;
    long long pages = 0;
  };
  struct TableReader {
    Connection connection;
    std::vector<TableJob*> jobs{};  // locked in this order, and copied in reverse
  };
  static CopiedRows copy_part(Connection& source, Connection& target, TableJob& job, ProgressLine& progress,
                              bool may_keep);
  CopiedRows copy_share(TableReader& reader, const Endpoint& subscriber, ProgressLine& progress, bool may_keep) const;

  std::list<TableJob> jobs_;
  std::vector<TableReader> readers_;
  std::optional<diff::IgnorePatterns> unchecked_columns_;  // Only a clone checks generated values.
};

}  // namespace ddlrepl::cli::clone
