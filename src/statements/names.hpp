// The objects that a statement's names may stand for, and making them stand for the same on a subscriber.
#pragma once

#include "core/resolution.hpp"
#include "core/sql_names.hpp"
#include "pg/error.hpp"

namespace ddlrepl::statements {

// The objects of one kind that have this name in one of the schemas, in the order of the schemas. Built-in objects are
// left out, since nobody changes them.
std::vector<ObjectAddress> objects_named(core::NameKind kind, const std::string& name, const std::vector<Oid>& schemas);

// The schemas of the search path, or only the given one if that is not empty. The dialect's own is left out.
std::vector<Oid> schemas_to_search(const std::string& schema);

// On the publisher: the names in the text of one statement.
class MentionedNames {
 public:
  MentionedNames(Node* tree, const std::string& text);
  explicit MentionedNames(std::vector<core::Mention> found_by_dialect) : mentions_(std::move(found_by_dialect)) {}

  struct Found {
    core::NameKind kind;
    const core::Mention* mention;
    std::vector<ObjectAddress> objects;
  };

  // Looks the names up, for the three functions that follow.
  void look_up();

  const std::vector<Found>& found() const { return found_; }
  const std::vector<Oid>& schemas() const { return schemas_; }  // those that are named, and those of the search path

  // Adds to `names` what was found under each name that another object could come to hide.
  void add_to(std::vector<core::FoundName>& names) const;

 private:
  void look_up(core::NameKind kind, const core::Mention& mention, const std::vector<Oid>& schemas);

  std::vector<core::Mention> mentions_;
  bool speaks_of_schemas_ = false;
  std::size_t path_length_ = 0;
  std::vector<Found> found_;
  std::vector<Oid> schemas_;
};

// On the subscriber: an object that the publisher did not have, and that would hide one which the statement found
// there, has another name while the statement runs. No other session sees that name.
class HiddenObjects {
 public:
  explicit HiddenObjects(const std::vector<core::FoundName>& names);
  void restore();  // After an error, the rollback does it.

 private:
  std::vector<std::pair<ObjectAddress, std::string>> hidden_;
};

}  // namespace ddlrepl::statements
