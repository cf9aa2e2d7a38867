// The model of a schema: objects, each with properties whose values are text. core/object_kinds.cpp says which
// properties there are.
#pragma once

#include <map>

#include "core/names.hpp"

namespace ddlrepl::core {

// Values by the name of their property. An empty value is the same as none.
using Properties = std::map<std::string, std::string>;

// The properties that are compared in a way of their own.
namespace property {
constexpr const char* kOwner = "owner";
constexpr const char* kPrivileges = "privileges";
constexpr const char* kLabels = "labels";             // an enum's, one on each line
constexpr const char* kColumnOrder = "column order";  // a relation's column names, one on each line
constexpr const char* kDefault = "default";
constexpr const char* kNullability = "nullability";
constexpr const char* kTypesUsed = "types used";
constexpr const char* kIdentity = "identity";
constexpr const char* kUntouched = "untouched";  // The object is as initdb made it, whatever its version makes.
}  // namespace property

constexpr int kFirstMajorWithGrantors = 16;  // of memberships in roles, and with options for each
constexpr int kFirstMajorWithMaintain = 17;

// Takes out of a column's properties those that it lacks on a subscriber which is not sent its values.
void leave_bare(Properties& column);

// The roles' names are quoted for SQL.
struct Grant {
  std::string grantee;
  std::string privilege;
  std::string grantor;  // empty for the owner
  bool is_grantable;
};

struct SchemaObject {
  std::string relation{};  // the relation that the object is, or is a part of
  Properties properties{};
  std::string schema{};
  std::vector<Grant> grants{};

  std::string operator[](const std::string& property) const;

  // Also puts them into words, as a property. A grant that is given twice counts once.
  void set_grants(std::vector<Grant> all);
};

// Both are as pg_identify_object gives them, except that the type of any column is "column".
struct ObjectName {
  std::string identity;
  std::string type;
  auto operator<=>(const ObjectName&) const = default;
};

struct Schema {
  int major = 0;  // of the server that has it
  std::map<ObjectName, SchemaObject> objects{};
};

// The elements of a one-dimensional array, from the text that the server prints for it.
Strings elements_of(const std::string& array);

// The same for an array of name=value, without the version stamp pg_attver, which each server sets for itself.
std::vector<std::pair<std::string, std::string>> options_in(const std::string& array);

}  // namespace ddlrepl::core
