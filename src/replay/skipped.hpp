// The objects that the publisher has and this node lacks, because a rule skipped the statement that created them.
// They are followed through renames and drops, so that later statements about them need not stop replay.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

class SkippedObjects {
 public:
  SkippedObjects();  // reads ddlrepl.skipped_objects

  bool empty() const { return entries_.empty(); }

  // If the event is only about these objects and what belongs to them, the rule that skipped the first. Otherwise zero.
  int64 rule_for(const core::Event& event) const;

  // Takes these objects out of those that replay is expected to meet.
  void remove_from(core::Event& event) const;

  // Takes these objects out of a statement. Returns false if nothing is left to run.
  bool remove_from(Node* tree, const core::Event& event) const;

  // Call this after the event has run and has made `created`, or has been skipped by `rule`.
  void follow(const core::Event& event, int64 rule, const std::vector<ObjectAddress>& created);

 private:
  struct Entry {
    core::Object object;  // It always has its name.
    int64 rule;
  };

  const Entry* find(const core::Object& object, bool itself) const;
  bool has_part(const RangeVar* table, const char* name) const;
  int64 rule_of_ancestor(const core::Object& object) const;
  void follow_statement(const Node* tree, const core::Object& target);
  void add(const core::Object& object, int64 rule);

  // `edit` may change an entry's object, or return false to have it forgotten.
  void revise(const std::function<bool(core::Object&)>& edit);

  std::vector<Entry> entries_;
};

}  // namespace ddlrepl::replay
