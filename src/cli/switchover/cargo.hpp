// All that a switchover carries, because replication does not.
#pragma once

#include "cli/diff/ignore.hpp"
#include "cli/switchover/nodes.hpp"
#include "cli/unreplicated/large_objects.hpp"
#include "cli/unreplicated/mirror.hpp"
#include "cli/unreplicated/unlogged_tables.hpp"

namespace ddlrepl::cli::switchover {

class Cargo {
 public:
  Cargo(SwitchoverNodes& nodes, const CommandOptions& options, const std::string& subscription);

  // Copies large objects, unlogged rows and the positions of sequences while writes go on, so that little is left for
  // the pause. None of it is in replay's way if the switchover fails.
  void copy_ahead();

  // Copies what has changed since. Writes must be paused, and the subscriber must have caught up.
  void copy_rest();

  // Gives the new primary the old one's roles, settings, user mappings and the like, in its open transaction. Fails
  // unless they are the same afterwards. The result says what has changed.
  enum class Part { all, roles, all_but_roles };
  MirrorScript mirror_state(Part part);
  bool has_same_roles() { return is_translated_ || compare_state(Part::roles).changed.empty(); }

 private:
  MirrorScript compare_state(Part part);
  MirrorScript carry_unreadable_state();

  SwitchoverNodes& nodes_;
  const diff::IgnorePatterns ignored_;
  const bool is_translated_;  // from Babelfish to stock PostgreSQL
  const bool has_follower_;
  Strings spared_roles_;
  NameMappings mappings_;
  LargeObjectCopier large_objects_;
  UnloggedTableCopier unlogged_tables_;
};

}  // namespace ddlrepl::cli::switchover
