// Lists of names, and names that have a schema.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ddlrepl::core {

using Strings = std::vector<std::string>;
using PublicationNames = Strings;

bool contains(const Strings& names, const std::string& name);
bool overlap(const Strings& a, const Strings& b);

// Appends those of `names` that `to` does not have yet.
void add_all(Strings& to, const Strings& names);

std::string join(const Strings& names, const std::string& separator);
Strings split(const std::string& text, const std::string& separator);  // An empty text has no parts.

struct QualifiedName {
  std::string schema;
  std::string name;

  std::string text() const { return schema + '.' + name; }  // for messages: nothing is quoted
  bool operator==(const QualifiedName&) const = default;
};

// The names that a target has for the publisher's. Every name that may differ between the two goes through it.
class NameMap {
 public:
  enum class Kind { role, tablespace, schema };  // Only ddlrepl follow maps schemas.

  void add(Kind kind, const std::string& there, const std::string& here) { names_[{kind, there}] = here; }
  bool empty() const { return names_.empty(); }
  bool has(Kind kind, const std::string& there) const { return names_.contains({kind, there}); }
  std::string here(Kind kind, const std::string& there) const {
    return has(kind, there) ? names_.at({kind, there}) : there;
  }
  std::string role(const std::string& there) const { return here(Kind::role, there); }

  // The publisher's names and the target's, in the same order.
  std::pair<Strings, Strings> names(Kind kind) const;

 protected:
  std::map<std::pair<Kind, std::string>, std::string> names_;
};

}  // namespace ddlrepl::core
