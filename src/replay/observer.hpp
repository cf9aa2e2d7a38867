// Something that follows the statements of a replay step one by one.
#pragma once

#include "core/event.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::replay {

class Observer {
 public:
  virtual ~Observer() = default;

  // `command` is this one statement's text. These run as the author, and under the event's settings.
  virtual void before_statement(Node* tree, const core::Command& command) = 0;
  virtual void on_object(ObjectAccessType access, const ObjectAddress& object) = 0;
  virtual void after_statement(Node* tree) = 0;
};

}  // namespace ddlrepl::replay
