// What a statement has changed, in words that mean the same on every node, and the comparison of two such accounts.
//
// A property is compared only if the statement changed it on one of the two nodes. What a DBA has added or changed on
// the subscriber therefore goes unremarked until a statement meets it.
#pragma once

#include <optional>

#include "core/schema.hpp"

namespace ddlrepl::core {

// How a privilege differs from what PostgreSQL gives every new object.
enum class Held { as_built_in, granted, grantable, revoked };

struct Privilege {
  std::string name{};     // such as SELECT
  std::string grantee{};  // empty for the owner, and "public" for everyone
  std::string grantor{};  // empty for the owner
  Held held = Held::as_built_in;
  bool changed = false;

  bool is_same_as(const Privilege& other) const {
    return name == other.name && grantee == other.grantee && grantor == other.grantor;
  }
};

// The state of an object or a column after the statement.
struct State {
  Properties changed{};
  Properties kept{};
  std::vector<Privilege> privileges{};
};

// Marks what differs from `before` as changed, and the rest as kept. `after` has all its properties in `changed`.
State mark_changes(const State& before, State after);

struct ObjectOutcome {
  std::string type{};      // as pg_identify_object gives it
  std::string identity{};  // likewise
  Strings names{};         // as pg_identify_object_as_address gives them
  Strings arguments{};     // likewise
  bool created = false;
  State state{};
  std::map<std::string, State> columns{};  // only those that the statement touched

  // This is not sent. The object may well be one that only this node has, so it is never called surplus.
  bool may_be_own = false;

  std::string label() const { return type + ' ' + identity; }
  bool gains_writer() const;  // whether the statement has granted INSERT or UPDATE on it, or on one of its columns
};

struct Outcome {
  int server_major = 0;
  std::vector<ObjectOutcome> objects{};
  Strings dropped{};     // the labels of what a statement with CASCADE has dropped
  bool partial = false;  // The statement may have changed objects that are not listed.

  // Nobody has seen which privileges the listed objects have lost. So any that is only here is a difference, unless its
  // grantee is the subscriber's own role.
  bool may_have_lost_privileges = false;
};

struct OutcomeDifference {
  enum class Kind { property, surplus, destroyed };
  Kind kind = Kind::property;
  std::string object{};
  std::string property{};
  std::string there{};  // the publisher's value
  std::string here{};
};

// What the comparison has to ask the subscriber.
class Subscriber {
 public:
  virtual ~Subscriber() = default;

  // The present state of an object or of its columns, for those that replay has not touched. Nothing if it is absent.
  virtual std::optional<ObjectOutcome> look_up(const ObjectOutcome& wanted) const = 0;

  // This node's name for one of the publisher's roles.
  virtual std::string role_for(const std::string& role) const = 0;

  // The names of all the roles that the publisher has now.
  virtual Strings publishers_roles() const = 0;
};

std::vector<OutcomeDifference> compare(const Outcome& there, const Outcome& here, const Subscriber& subscriber);

}  // namespace ddlrepl::core
