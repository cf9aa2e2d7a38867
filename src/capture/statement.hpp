// The record of one DDL statement on the publisher, from just before it runs until its event is written.
#pragma once

#include "capture/bare_statement.hpp"
#include "capture/commit_order.hpp"
#include "capture/custom_settings.hpp"
#include "capture/kept_listings.hpp"
#include "capture/membership.hpp"
#include "capture/script.hpp"
#include "catalog/changes.hpp"
#include "catalog/role_changes.hpp"
#include "dialect/dialect.hpp"
#include "rows/new_values.hpp"
#include "rows/views.hpp"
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
  bool in_dialect = false;
  ParamListInfo parameters = nullptr;
};

struct Statement {
  Statement(Node* statement, std::shared_ptr<const catalog::Publications> present)
      : tree(statement), operations(statements::operations_for(statement)), publications(std::move(present)) {}

  Node* tree;
  const statements::Operations& operations;
  std::shared_ptr<const catalog::Publications> publications;
};

// A statement that has an event of its own.
struct OrderedStatement : Statement {
  using Statement::Statement;
  core::Event event{};                   // It has the session's state, and gets its body at the end.
  std::unique_ptr<CommitOrder> order{};  // It is set before the statement runs.
};

// A statement that subscribers run.
struct SentStatement : OrderedStatement {
  using OrderedStatement::OrderedStatement;
  std::variant<std::unique_ptr<dialect::Statement>, statements::Rewrite> wording{};

  const dialect::Statement* in_dialect() const { return wording.index() == 0 ? std::get<0>(wording).get() : nullptr; }
};

// There is one of the following for each core::StatementClass that is captured.

struct DatabaseStatement : Statement {
  using Statement::Statement;
};

struct MaintenanceStatement : Statement {
  using Statement::Statement;
  statements::Maintenance maintenance{tree};
};

struct PublicationStatement : OrderedStatement {
  using OrderedStatement::OrderedStatement;
  std::optional<Membership> membership{};  // It is dropped if capture is switched off.
};

struct RoleStatement : SentStatement {
  using SentStatement::SentStatement;
  std::optional<catalog::OwnRoleChanges> changes{};
};

struct SchemaStatement : SentStatement {
  using SentStatement::SentStatement;

  // These hold what was true before it ran, for the kinds that need it.
  std::optional<Subjects> named{};
  statements::Moves moves{};
  std::optional<Membership> membership{};            // if it moves tables
  std::optional<rows::NewValues> new_values{};       // of ALTER TABLE
  std::optional<statements::Maintenance> rebuilt{};  // of an ALTER TABLE that rebuilds indexes
  BareStatement bare{};

  // These hold what has happened while it runs.
  catalog::Effects effects{};
  catalog::Changes changes{};
  KeptListings listings{};
  CustomSettings custom_settings{};
  rows::Reads reads{};             // if it fills a materialized view
  std::optional<Script> script{};  // of an extension
  bool fills_next_table = false;   // The next table to be created gets its rows at once.
  Oid sent_ahead = InvalidOid;     // a table whose definition has been sent ahead of its rows
};

using RunningStatement =
    std::variant<DatabaseStatement, MaintenanceStatement, PublicationStatement, RoleStatement, SchemaStatement>;

// The objects of a statement that has run.
struct Touched {
  Subjects named;
  Subjects created;
};

}  // namespace ddlrepl::capture
