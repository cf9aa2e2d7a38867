// The differences between two lists of objects.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ddlrepl::cli::diff {

struct ComparedObject {
  std::string relation;  // the relation that the object is, or is a part of
  std::map<std::string, std::string> properties;
  std::string schema{};
};

struct ObjectName {
  std::string identity;
  std::string type;
  auto operator<=>(const ObjectName&) const = default;
};

struct DatabaseObjects {
  int major = 0;
  std::map<ObjectName, ComparedObject> objects{};
};

// A relation's column names, one a line. Only the order of those on both sides counts.
constexpr const char* kColumnOrder = "column order";

// Set on an object that is as initdb made it; two such are equal, whatever their versions made.
constexpr const char* kUntouched = "untouched";

struct PropertyDifference {
  std::string property;
  std::string publisher;
  std::string subscriber;
  bool operator==(const PropertyDifference&) const = default;
};

struct Difference {
  enum class Kind { missing, extra, changed, rows };
  Kind kind;
  ObjectName key;
  std::vector<PropertyDifference> changes{};
  bool operator==(const Difference&) const = default;
};

// The parts of a relation that only one side has are not listed.
std::vector<Difference> compare(const DatabaseObjects& publisher, const DatabaseObjects& subscriber);

std::string as_text(const std::vector<Difference>& differences);
std::string as_json(const std::vector<Difference>& differences);

}  // namespace ddlrepl::cli::diff
