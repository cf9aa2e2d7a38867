// The names that the publisher's roles and tablespaces have on this node: ddlrepl.mappings.
#pragma once

#include "core/event.hpp"
#include "pg/error.hpp"

namespace ddlrepl::replay {

class Mappings {
 public:
  Mappings();  // reads the table

  bool empty() const { return roles_.empty() && tablespaces_.empty(); }
  std::string role(const std::string& name) const;
  std::string default_tablespace(const std::string& name) const;  // the value for that setting

  // Changes the event's author and its default tablespace.
  void apply(core::Event& event) const;

  // Changes the names in a raw parse tree. Returns false if nothing is left to run: a statement that creates, alters
  // or drops a mapped role is left out, because the role that stands in for it is this node's own.
  bool apply(Node* tree) const;

 private:
  bool is_mapped(const char* role) const { return role != nullptr && roles_.contains(role); }
  bool leaves_role_alone(Node* tree) const;
  void map_role(char*& name) const;
  void map_tablespace(char*& name) const;
  void map_tablespaces(Node* tree) const;

  std::map<std::string, std::string> roles_;
  std::map<std::string, std::string> tablespaces_;
};

}  // namespace ddlrepl::replay
