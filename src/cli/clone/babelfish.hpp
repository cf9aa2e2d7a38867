// What a clone of Babelfish needs beyond its own pg_dump and pg_dumpall.
#pragma once

#include "cli/clone/contents.hpp"
#include "cli/connection.hpp"
#include "cli/mappings.hpp"

namespace ddlrepl::cli::clone {

struct BabelfishNeeds {
  // Filtered indexes and those on expressions. Built after the rows, they would follow PostgreSQL's rules.
  std::set<ObjectId> early_indexes;

  // The role and the member of each membership that bbf_role_admin has granted.
  std::vector<ResultRow> memberships;
};

BabelfishNeeds read_babelfish_needs(Connection& snapshot);

// Babelfish's pg_dumpall leaves grantors out, and DROP MEMBER revokes only what bbf_role_admin has granted.
void restore_grantors(Connection& subscriber, const BabelfishNeeds& needs);

// Babelfish notes each grant in a catalog of its own, which is restored with the publisher's names.
void map_grantees(Connection& subscriber, const NameMappings& mappings);

// On Babelfish, makes this session's COPY store rows as a T-SQL client's were stored. Elsewhere it does nothing.
void copy_under_tsql_rules(Connection& subscriber);

}  // namespace ddlrepl::cli::clone
