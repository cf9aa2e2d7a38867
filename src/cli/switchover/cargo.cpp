#include "cli/switchover/cargo.hpp"

#include "cli/findings.hpp"
#include "cli/follow/roles.hpp"
#include "cli/follow/state.hpp"
#include "cli/scope.hpp"
#include "cli/switchover/journal.hpp"
#include "cli/unreplicated/database.hpp"
#include "cli/unreplicated/role_managers.hpp"
#include "cli/unreplicated/roles.hpp"
#include "cli/unreplicated/rowversions.hpp"
#include "cli/unreplicated/sequences.hpp"
#include "cli/unreplicated/settings.hpp"

namespace ddlrepl::cli::switchover {

Cargo::Cargo(SwitchoverNodes& nodes, const CommandOptions& options, const std::string& subscription)
    : nodes_(nodes),
      ignored_(options.ignore),
      is_translated_(is_babelfish(nodes.old_primary) && !is_babelfish(nodes.new_primary)),
      has_follower_(follow::has_followers(nodes.new_primary)),
      large_objects_(is_fenced(nodes.new_primary), mappings_),
      unlogged_tables_(subscription) {
  mappings_.add_stored(nodes.new_primary);
  // The way back logs in with the password that this role has now.
  if (options.reverse && options.connection) spared_roles_ = {user_named_in(*options.connection)};
}

void Cargo::copy_ahead() {
  Connection& old_primary = nodes_.old_primary;
  Connection& new_primary = nodes_.new_primary;
  large_objects_.copy_changes(old_primary, new_primary, false);
  unlogged_tables_.copy_changes(old_primary, new_primary, false);
  copy_sequence_positions(old_primary, new_primary, ignored_, false);
  if (!is_translated_ && has_rowversions(old_primary)) advance_rowversions(old_primary, new_primary);
}

void Cargo::copy_rest() {
  Connection& old_primary = nodes_.old_primary;
  Connection& new_primary = nodes_.new_primary;
  const std::size_t sequences = copy_sequence_positions(old_primary, new_primary, ignored_, true);
  print_step("the last write has arrived, with the positions of " + counted(sequences, "sequence"));
  const std::size_t objects = large_objects_.copy_changes(old_primary, new_primary, true);
  const std::size_t tables = unlogged_tables_.copy_changes(old_primary, new_primary, true);
  if (objects + tables > 0)
    print_step("copied " + counted(objects, "large object") + " and " + counted(tables, "unlogged table") +
               " that had changed meanwhile");
  if (!is_translated_ && has_rowversions(old_primary)) {
    advance_rowversions(old_primary, new_primary);
    print_step("new ROWVERSION values will be above the old primary's");
  }
}

MirrorScript Cargo::compare_state(Part part) {
  Connection& old_primary = nodes_.old_primary;
  Connection& new_primary = nodes_.new_primary;
  MirrorScript script;
  if (part != Part::all_but_roles && !has_follower_) {
    script = mirror_roles(old_primary, new_primary, mappings_, spared_roles_);
    if (script.changed.empty()) script.append(keep_role_management(old_primary, new_primary, mappings_));
  }
  if (part == Part::roles) return script;
  script.append(mirror_database(old_primary, new_primary, mappings_));
  script.append(mirror_settings(old_primary, new_primary, mappings_));
  if (has_follower_) return script;
  script.append(mirror_user_mappings(old_primary, new_primary, mappings_));
  script.append(mirror_job_addresses(old_primary, new_primary, mappings_, nodes_.old_endpoint.keywords().at("host")));
  return script;
}

// A follower's role cannot read passwords, so what holds them is written without a comparison afterwards.
MirrorScript Cargo::carry_unreadable_state() {
  MirrorScript script = follow::carry_roles(nodes_.old_primary, nodes_.new_primary, mappings_);
  script.append(mirror_user_mappings(nodes_.old_primary, nodes_.new_primary, mappings_));
  nodes_.new_primary.run_secretly(script.sql);
  return script;
}

// One script can make way for another: a role is dropped only when it has lost its privileges, for example.
MirrorScript Cargo::mirror_state(Part part) {
  constexpr int kMostScripts = 4;
  MirrorScript done = has_follower_ && !is_translated_ ? carry_unreadable_state() : MirrorScript();
  for (int round = 0; !is_translated_; round++) {
    const MirrorScript script = compare_state(part);
    if (round == 0) done.warnings.insert(done.warnings.end(), script.warnings.begin(), script.warnings.end());
    if (script.changed.empty()) break;
    if (round == kMostScripts) {
      const auto& [type, name] = *script.changed.begin();
      fail({.text = "could not give the subscriber the publisher's " + type + ' ' + name,
            .hint = "Make the two alike by hand.  ddlrepl diff --unreplicated lists what differs."});
    }
    nodes_.new_primary.run_secretly(script.sql);
    done.changed.insert(script.changed.begin(), script.changed.end());
  }
  return done;
}

}  // namespace ddlrepl::cli::switchover
