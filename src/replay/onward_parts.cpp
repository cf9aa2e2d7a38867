#include "replay/onward_parts.hpp"

#include "catalog/outbox.hpp"
#include "statements/parts.hpp"

namespace ddlrepl::replay {

OnwardParts::OnwardParts(const std::vector<const catalog::Publication*>& outlets) {
  for (const catalog::Publication* outlet : outlets)
    if (!outlet->all_tables) scopes_.push_back(*outlet);
}

// A single statement that cannot be split is addressed by its event's objects and tables, which say more than its tree.
std::map<std::string, std::vector<core::Command>> OnwardParts::parts() const {
  std::map<std::string, std::vector<core::Command>> parts;
  for (const auto& [name, share] : shares_)
    if (share.is_split || (share.lacks_some && statements_ > 1)) parts[name] = share.commands;
  return parts;
}

bool OnwardParts::has_named_object_of(const catalog::Publication& publication) const {
  const auto share = shares_.find(publication.name);
  return share != shares_.end() && share->second.has_named;
}

void OnwardParts::before_statement(Node* tree, const core::Command& command) {
  const statements::Operations& operations = statements::operations_for(tree);
  command_ = command;
  named_.clear();
  for (const ObjectAddress& address : statements::named_objects(tree))
    named_.push_back(catalog::subject_for(address, operations.action, scopes_));
  operations.prepare_parts(tree, named_, scopes_, effects_.emplace());
}

void OnwardParts::on_object(ObjectAccessType access, const ObjectAddress& object) {
  if (effects_) effects_->note(access, object);
}

bool OnwardParts::reaches(const catalog::Publication& publication, Node* tree) const {
  if (statements::class_of(tree) == core::StatementClass::role) return true;  // Forward decides on these.
  std::vector<ObjectAddress> changed = effects_.value().created;
  changed.insert(changed.end(), effects_.value().altered.begin(), effects_.value().altered.end());
  if (named_.empty() && changed.empty()) return true;  // Nothing says that it does not.
  for (ObjectAddress& object : changed) object.objectSubId = 0;
  const auto inside = [&](const catalog::Subject& subject) { return statements::is_for(subject, publication); };
  return std::ranges::any_of(named_, inside) ||
         std::ranges::any_of(catalog::subjects_for(changed, core::Action::changed, {publication}), inside);
}

void OnwardParts::after_statement(Node* tree) {
  PG(CommandCounterIncrement());
  const statements::Operations& operations = statements::operations_for(tree);
  statements_++;
  for (const catalog::Publication& publication : scopes_) {
    Share& share = shares_[publication.name];
    const auto inside = [&](const catalog::Subject& subject) { return statements::is_for(subject, publication); };
    share.has_named |= std::ranges::any_of(named_, inside);
    if (operations.part.is_set() && (named_.empty() || !std::ranges::all_of(named_, inside))) {
      share.is_split = true;
      const auto steps = catalog::qualified_steps(
          operations.part(tree, {.publication = publication, .named = named_, .effects = effects_.value()}));
      share.commands.insert(share.commands.end(), steps.begin(), steps.end());
    } else if (reaches(publication, tree)) {
      share.commands.push_back(command_);
    } else {
      share.lacks_some = true;
    }
  }
  effects_.reset();
}

}  // namespace ddlrepl::replay
