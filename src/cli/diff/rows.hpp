// --data: comparing the rows of tables, several at a time.
#pragma once

#include "cli/catch_up.hpp"
#include "cli/diff/compare.hpp"
#include "cli/diff/table_sql.hpp"
#include "cli/endpoint.hpp"
#include "cli/progress.hpp"

namespace ddlrepl::cli::diff {

struct RowComparison {
  const CommandOptions& options;
  const Endpoint& publisher;
  const Endpoint& subscriber;
  const std::vector<SubscriptionLink>& subscriptions;
  const IgnorePatterns& ignored;

  // Its tables include the materialized views in scope.
  PublicationScope read_published(Connection& connection) const;
};

// Compares checksums, in the snapshots of the two open transactions.
std::vector<Difference> compare_rows(const RowComparison& comparison, Connection& publisher, Connection& subscriber,
                                     const std::vector<PublishedTable>& tables);

// Compares while the publisher takes writes and migrations. It adds a table to `unsettled` if it has found no
// difference there, but some rows kept changing and could not be compared.
std::vector<Difference> compare_rows_live(const RowComparison& comparison, const std::vector<PublishedTable>& tables,
                                          std::vector<PublishedTable>& unsettled);

// Whether the failure can come from DDL that ran meanwhile, or that the subscriber has yet to replay.
bool may_come_from_ddl(const CommandFailure& failure);

}  // namespace ddlrepl::cli::diff
