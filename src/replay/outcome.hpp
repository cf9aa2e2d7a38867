// Compares what replay has changed with what the statement changed on the publisher.
#pragma once

#include "catalog/changes.hpp"
#include "core/event.hpp"
#include "replay/mappings.hpp"

namespace ddlrepl::replay {

class OutcomeCheck {
 public:
  // Call these for the author's statement alone: before each of its commands, and from the object access hook.
  void before_command(Node* tree);
  void note(ObjectAccessType access, const ObjectAddress& object);

  // Fails if the two differ.
  void check(const core::Event& event, const Mappings& mappings) const;

 private:
  catalog::Changes changes_;
  std::vector<ObjectAddress> created_;
};

// Whether `model`, which has another name, is like the one relation that the event has created on the publisher.
bool is_like_new_relation(Oid model, const core::Event& event, const Mappings& mappings);

}  // namespace ddlrepl::replay
