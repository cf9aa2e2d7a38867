// The differences between two lists of objects.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ddlrepl::cli::diff {

struct Object {
  std::string relation;  // that it is or belongs to, if any
  std::map<std::string, std::string> properties;
};

struct Key {
  std::string identity;
  std::string type;
  bool operator<(const Key& other) const {
    return identity != other.identity ? identity < other.identity : type < other.type;
  }
};

struct Catalog {
  int major = 0;
  std::map<Key, Object> objects;
};

// A relation's column names, one a line. Only the order of those on both sides counts.
constexpr const char* kColumnOrder = "column order";

// Set on an object that is as initdb made it; two such are equal, whatever their versions made.
constexpr const char* kUntouched = "untouched";

struct Change {
  std::string property;
  std::string publisher;
  std::string subscriber;
};

struct Difference {
  enum class Kind { missing, extra, changed, rows };
  Kind kind;
  Key key;
  std::vector<Change> changes{};
};

// The parts of a relation that only one side has are not listed.
std::vector<Difference> compare(const Catalog& publisher, const Catalog& subscriber);

std::string as_text(const std::vector<Difference>& differences);
std::string as_json(const std::vector<Difference>& differences);

}  // namespace ddlrepl::cli::diff
