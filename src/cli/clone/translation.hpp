// A clone of Babelfish in stock PostgreSQL. The publisher writes the schema, and so pg_dump has no part in it.
#pragma once

#include "cli/connection.hpp"
#include "cli/findings.hpp"

namespace ddlrepl::cli::clone {

struct TranslatedSchema {
  Strings before_rows;
  Strings after_rows;
  std::vector<ResultRow> untranslated;
};

// DDL must be held back meanwhile.
TranslatedSchema read_translated_schema(Connection& snapshot);

void create_translated_tables(Connection& subscriber, const TranslatedSchema& schema);
void finish_translated_schema(Connection& subscriber, const TranslatedSchema& schema);

void check_translated_subscriber(Findings& findings, Connection& publisher, Connection& subscriber);

}  // namespace ddlrepl::cli::clone
