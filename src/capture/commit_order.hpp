// Subscribers run statements in the order in which they commit, which need not be the order in which they ran. This
// keeps one statement's meaning the same in either order: by locks, by noting what its words stood for, and by sending
// a part of it early if it commits more than once.
#pragma once

#include "statements/detach.hpp"
#include "statements/locks.hpp"

namespace ddlrepl::capture {

struct SchemaStatement;
struct Source;
struct Statement;

class CommitOrder {
 public:
  // Call this before anything else is looked up, because it may wait. `at_first_commit` is called if the statement
  // has an effect when it first commits by itself.
  CommitOrder(Statement& statement, const Source& source, statements::Reach reach,
              std::function<void()> at_first_commit);
  ~CommitOrder();
  CommitOrder(const CommitOrder&) = delete;

  void on_object(ObjectAccessType access, const ObjectAddress& object);
  void send_first_step_of_detach(SchemaStatement& statement);

  // Call these two when the statement has run: the first at once, and the second when it has been described.
  void statement_has_run();
  void complete(core::SchemaChange& change, catalog::HiddenByPublication& hidden);

 private:
  void note_found(const ObjectAddress& object);
  void hold_table_of(Oid new_index);

  Statement& statement_;
  bool may_be_sent_;
  std::function<void()> at_first_commit_;
  statements::MentionedNames names_;
  std::vector<core::FoundName> found_names_;
  std::vector<core::QualifiedName> still_attached_;
  std::optional<std::map<std::pair<Oid, Oid>, std::string>> found_objects_;  // the key of each, by catalog and OID
  std::optional<LockRelId> held_table_;  // It stays locked across the statement's own commits.
  std::optional<statements::EvaluationLocks> evaluation_;
  std::optional<statements::ConcurrentDetach> detach_;
};

}  // namespace ddlrepl::capture
