// The state of a cluster's roles as a set of facts, and the statements that lead from one such state to another.
// Names and values are ready for SQL. What is as a new role has it makes no fact.
#pragma once

#include <optional>

#include "core/names.hpp"

namespace ddlrepl::core {

struct RoleFact {
  enum class Kind : char {
    role = 'r',        // The value is its OID, which outlasts a new name.
    attribute = 'a',   // `item` is the clause that resets it, and the value the clause that sets it.
    password = 'p',    // The value is a digest of the verifier.
    comment = 'c',     // The value is a literal.
    setting = 's',     // `item` is its name. The role may be ALL.
    membership = 'm',  // `item` is the role that is granted. The value has the letters of the options that are on.
  };

  std::string role;
  Kind kind;
  std::string item{};
  std::string grantor{};  // empty for the role that initdb made, and before PostgreSQL 16

  auto operator<=>(const RoleFact&) const = default;
};

constexpr char kAdminOption = 'A';
constexpr char kInheritOption = 'I';
constexpr char kSetOption = 'S';

struct RoleState {
  std::map<RoleFact, std::string> facts{};
  std::map<std::string, std::string> verifiers{};  // by role
  bool has_grantors = false;

  std::optional<std::string> value(const RoleFact& fact) const;
};

// What subscribers may hold for each fact. There are several values if transactions have sent it at the same time, and
// no value means that the fact does not hold.
using SentRoleFacts = std::map<RoleFact, std::vector<std::optional<std::string>>>;

struct RoleUpdate {
  std::string tag;
  std::string shown;  // It has no verifier.
  Strings steps{};
  std::optional<Strings> steps_without_grantors{};
  bool comes_last = false;  // It drops a role, which first has to lose what it has of the database.
};

std::vector<RoleUpdate> updates_between(const SentRoleFacts& sent, const RoleState& now);

// The same change of memberships for a server that knows only one grant for each, and no options but ADMIN. Nothing if
// such a server cannot have the result.
std::optional<Strings> grants_without_grantors(const RoleState& before, const RoleState& after);

}  // namespace ddlrepl::core
