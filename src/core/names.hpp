// Lists of names, and names that have a schema.
#pragma once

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

struct QualifiedName {
  std::string schema;
  std::string name;

  std::string text() const { return schema + '.' + name; }  // for messages: nothing is quoted
  bool operator==(const QualifiedName&) const = default;
};

}  // namespace ddlrepl::core
