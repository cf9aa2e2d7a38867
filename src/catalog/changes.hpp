// Follows what one statement changes, on the publisher and in replay alike, and gives an account of it afterwards.
#pragma once

#include "catalog/privileges.hpp"
#include "catalog/reader.hpp"
#include "catalog/subjects.hpp"

namespace ddlrepl::catalog {

class Changes {
 public:
  // The server reports no change of privileges, so a GRANT or REVOKE says beforehand what it is about.
  void watch_privileges(const std::vector<ObjectAddress>& objects, std::set<Oid> grantees, bool also_on_columns);

  // Says beforehand that the statement may drop objects that it does not name.
  void watch_drops() { watches_drops_ = true; }

  // Says beforehand that the statement alters a table, whose columns may gain or lose NOT NULL by way of a constraint.
  void watch_not_null() { watches_not_null_ = true; }

  // Says beforehand in which scopes those objects are looked for. The list has to outlive the statement.
  void set_scopes(const Publications* scopes) { scopes_ = scopes; }

  // Call this from the object access hook.
  void note(ObjectAccessType access, const ObjectAddress& object);

  // The publisher's account, which leaves out what no publication has in scope. `created` are the new objects.
  core::Outcome to_send(const std::vector<Subject>& created, const Publications& publications,
                        HiddenByPublication& hidden) const;

  // The subscriber's account. `is_published` tells whether a table is known to be one of the publisher's.
  core::Outcome to_compare(const std::vector<Subject>& created, const std::function<bool(Oid)>& is_published) const;

 private:
  using ObjectKey = std::pair<Oid, Oid>;  // its catalog and its OID

  struct Column {
    core::State before{};  // empty for a new column
    bool has_new_default = false;
  };

  struct Altered {
    core::State before{};
    std::map<AttrNumber, Column> columns{};
    std::map<Oid, std::string> inherited_keys{};  // the foreign keys of a partition that is being detached
    bool replaced = false;                        // by CREATE OR REPLACE
    bool has_dependencies = false;                // They are not read as long as only its privileges can have changed.
  };

  struct Dropped {
    ObjectAddress address;
    std::string label;
    std::vector<ObjectAddress> part_of{};  // the objects that take it along even without CASCADE
    core::PublicationNames hidden_from{};
  };

  Altered& touch_privileges(const ObjectAddress& object);
  Altered& touch(const ObjectAddress& object);
  Column& touch_column(Oid table, AttrNumber number, bool is_new);
  void note_not_null(Oid constraint);
  void note_created(const ObjectAddress& object);
  void note_dropped(const ObjectAddress& object);

  core::ObjectOutcome account_of_new(const Subject& subject, Reader& reader) const;
  core::ObjectOutcome account_of_altered(const Subject& subject, const Altered& altered, Reader& reader) const;

  // Calls `take` with each new or altered object that can be compared, and its account.
  void each_account(const std::vector<Subject>& created, const Publications& publications,
                    const std::function<void(const Subject&, core::ObjectOutcome)>& take) const;

  std::set<ObjectKey> created_;
  std::map<ObjectKey, Altered> altered_;
  Grantees grantees_;  // It is set only for a GRANT or REVOKE.
  bool watches_column_privileges_ = false;
  bool watches_drops_ = false;
  bool watches_not_null_ = false;
  const Publications* scopes_ = nullptr;
  bool dropped_anything_ = false;
  std::vector<Dropped> dropped_;
};

// An object's address and its properties, without its owner and its privileges.
core::ObjectOutcome account_of_existing(const ObjectAddress& object);

// An object's owner, and the privileges on it and on its columns. Nothing if nobody but the owner has ever had any.
std::optional<core::ObjectOutcome> account_of_privileges(const ObjectAddress& object);

std::optional<ObjectAddress> find_object(const core::ObjectOutcome& wanted);

// The present state of the object that `wanted` names, and of the same columns, with nothing marked as changed.
std::optional<core::ObjectOutcome> present_state(const core::ObjectOutcome& wanted);

}  // namespace ddlrepl::catalog
