// The objects that a statement touches, and the publications in whose scope they are.
#pragma once

#include "catalog/publications.hpp"
#include "pg/hooks.hpp"

namespace ddlrepl::catalog {

struct Subject {
  ObjectAddress address{};
  Place place{};
  core::Object object{};
  core::Strings audience{};  // empty for a local or missing object
  bool exists = false;
  bool local = false;
  bool invalid = false;  // an index that a failed CREATE INDEX CONCURRENTLY may have left, and subscribers lack
};

Subject subject_for(const ObjectAddress& address, core::Action action, const Publications& publications);

// Those of the objects that exist, once each.
std::vector<Subject> subjects_for(const std::vector<ObjectAddress>& addresses, core::Action action,
                                  const Publications& publications);

using HiddenByPublication = std::map<std::string, core::Hidden>;

// Keeps the object's name and description out of the event, for the publications that do not have it in scope.
void hide_from_others(const Subject& subject, const Publications& publications, HiddenByPublication& hidden);

bool has_invalid_index(Oid table);

// What the server reports while the statement runs.
struct Effects {
  std::vector<ObjectAddress> created;  // columns and their defaults too
  std::vector<ObjectAddress> altered;
  std::set<Oid> trimmed;   // tables that lost an index or a column
  std::set<Oid> widened;   // tables that gained a column, which may not suit a replica identity that ddlrepl has set
  std::set<Oid> unmarked;  // dropped tables that may be in ddlrepl.keyless_tables
  bool dropped_anything = false;

  // Dropped objects cannot be looked up afterwards. They are listed only if `scope` is set.
  std::optional<Publications> scope;
  std::vector<Subject> dropped;
  std::vector<Subject> granted;  // for DROP OWNED: what the roles had privileges on

  bool any() const { return !created.empty() || !altered.empty() || dropped_anything; }
  void note(ObjectAccessType access, const ObjectAddress& object);
};

// Refuses a lasting object that depends on a temporary one, and returns the schemas of the path that the statement
// found something in.
core::Strings check_dependencies(const Effects& effects, const std::string& search_path);

}  // namespace ddlrepl::catalog
