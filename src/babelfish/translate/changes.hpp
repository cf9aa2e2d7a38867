// Follows which objects the publisher's statements touch, and translates what has become of them.
#pragma once

#include "dialect/dialect.hpp"

namespace ddlrepl::translate {

void initialize();

// While this lives, the objects that the server creates, changes and drops are noted.
class Listener {
 public:
  explicit Listener(Node* statement);  // before it runs
  ~Listener();
  Listener(const Listener&) = delete;

 private:
  std::vector<ObjectAddress> members_of_schema_;  // if the statement grants or revokes on all of them
};

// For a change that no statement reports, and that may concern any object.
void note_everything();

using Changes = dialect::Translated;

// Translates all that has been noted, and records it in the publisher's own tables. Unless the changes `are_sent`, it
// neither reads rows nor warns.
Changes take_changes(bool are_sent);

// Sends an event of its own for the changes that are left. If they are not to be sent, it only takes note of them.
void finish_translation(bool send);

// After ddlrepl.publications has changed: starts, renews or ends the record of what has been translated.
void follow_translating_publications();

}  // namespace ddlrepl::translate
