// The record of one DDL statement on the publisher, from just before it runs until its event is written.
#pragma once

#include "babelfish/statement.hpp"
#include "capture/custom_settings.hpp"
#include "capture/commit_order.hpp"
#include "capture/membership.hpp"
#include "capture/script.hpp"
#include "catalog/changes.hpp"
#include "rows/new_values.hpp"
#include "statements/maintenance.hpp"
#include "statements/operations.hpp"
#include "statements/rewrite.hpp"

namespace ddlrepl::capture {

using statements::Subjects;

struct Source {
  Node* tree;        // its locations count from the start of `text`
  const char* text;  // the whole query string
  int location;
  int length;
  bool tsql = false;
  ParamListInfo parameters = nullptr;
};

struct RunningStatement {
  Node* tree;
  const statements::Operations& operations;
  core::StatementClass statement_class;
  std::shared_ptr<const catalog::Publications> publications;
  core::Event event{};  // It has the session's state, and gets its body at the end.

  // A statement has one of these two, by its dialect.
  std::optional<statements::Rewrite> rewrite{};
  std::optional<babelfish::TsqlStatement> tsql{};

  std::unique_ptr<CommitOrder> order{};  // for a statement in PostgreSQL's dialect about the schema or roles

  // These hold what was true before it ran, for the kinds that need it.
  std::optional<Subjects> named{};
  statements::Moves moves{};
  std::optional<Membership> membership{};
  std::optional<rows::NewValues> new_values{};
  std::optional<statements::Maintenance> maintenance{};

  // These hold what has happened while it runs.
  catalog::Effects effects{};
  catalog::Changes changes{};
  CustomSettings custom_settings{};
  std::optional<Script> script{};
  bool fills_next_table = false;  // The next table to be created gets its rows at once.
  Oid sent_ahead = InvalidOid;    // a table whose definition has been sent ahead of its rows
  bool finished = false;
};

// The objects of a statement that has run.
struct Touched {
  Subjects named;
  Subjects created;
};

}  // namespace ddlrepl::capture
