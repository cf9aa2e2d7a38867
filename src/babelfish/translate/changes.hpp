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
};

// For a change that no statement reports, and that may concern any object.
void note_everything();

bool has_changes();

using Changes = dialect::Translated;

// Translates all that has been noted, and records it in the publisher's own tables. Unless the changes `are_sent`, it
// neither reads rows nor warns.
Changes take_changes(bool are_sent);

// Whether nothing has been translated yet. That is also so in a database that was restored from a dump.
bool is_unprepared();

// Forgets all translations, when no publication needs them any more.
void forget_all();

}  // namespace ddlrepl::translate
