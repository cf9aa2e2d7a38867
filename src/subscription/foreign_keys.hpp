// A foreign key that holds on the publisher need not hold here: behind a row filter, beside this node's own rows, or to
// a table outside the scope. The server would check it while the statement runs, when rows that are sent again are
// still missing. So the statement runs without that check, and the key is checked once the rows are there.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::subscription {

// Checks the keys that were added while one of their tables was being copied. Call it when all copies have ended.
void check_postponed_keys();

class ForeignKeys {
 public:
  explicit ForeignKeys(const core::Context& context);

  // Call these two around each statement. The first edits it.
  void before_statement(Node* tree);
  void after_statement();

  // Fails if a key among `created` does not hold, or has the event that ends the rows do so. If the DBA has approved,
  // such a key becomes NOT VALID instead.
  void check(const std::vector<ObjectAddress>& created, bool approved) const;

 private:
  struct Key {
    Oid table;
    std::string name;
    std::string sql;
    std::optional<std::string> comment;
  };

  void set_aside_keys_on(Oid table, const std::string& column);

  const core::Context& context_;
  bool rows_follow_;
  bool has_skipped_checks_ = false;
  std::vector<Key> set_aside_;
};

}  // namespace ddlrepl::subscription
