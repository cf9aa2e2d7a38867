// Stops replay at an event after which this subscriber would compute a generated column otherwise than the publisher.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::replay {

// Notes the generated columns that are made, and the changes to what such columns may use, while it lives.
class GeneratedValues {
 public:
  GeneratedValues();
  ~GeneratedValues();
  GeneratedValues(const GeneratedValues&) = delete;

  // Compares locales at once. Stored values are looked at before the commit, since the transaction may yet renew them.
  void check(const core::Event& event) const;

 private:
  static void on_object(ObjectAccessType access, const ObjectAddress& object);
  std::set<Oid> tables_that_may_be_outdated() const;

  std::set<std::pair<Oid, AttrNumber>> defaults_;  // by their tables and columns
  std::set<Oid> functions_;
  std::set<Oid> types_;
  std::set<Oid> row_types_;  // by their relations
  bool has_changed_text_search_ = false;
  bool has_new_operator_or_cast_ = false;
};

// Whether the statement, which has not run, changes what a generated column of a table that gets rows may use.
bool may_change_generated_values(const Node* tree);

}  // namespace ddlrepl::replay
