// The names that the publisher's roles and tablespaces have on this node: ddlrepl.mappings.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

class Mappings : public core::NameMap {
 public:
  Mappings();  // reads the table

  std::string default_tablespace(const std::string& name) const;  // the value for that setting

  // Changes the event's author, its default tablespace, and the roles in the names of the objects that it has found.
  void apply(core::Event& event) const;

  // Changes the names in a raw parse tree. Returns false if nothing is left to run: a statement that creates, alters
  // or drops a mapped role is left out, because the role that stands in for it is this node's own.
  bool apply(Node* tree) const;

 private:
  bool is_mapped(const char* role) const { return role != nullptr && has(Kind::role, role); }
  bool leaves_role_alone(Node* tree) const;
  void map(Kind kind, char*& name) const;
  void map_tablespaces(Node* tree) const;
  void map_found_object(std::string& key) const;
};

// Puts the publisher's name of the author in the place of CURRENT_USER and CURRENT_ROLE, so that a mapping sees it.
void name_current_role(Node* tree, const std::string& author);

}  // namespace ddlrepl::replay
