// What a statement's words stood for on the publisher. Transactions run in one order and commit in another, so the same
// words may stand for more objects by the time that a subscriber reads them.
#pragma once

#include <optional>

#include "core/names.hpp"

namespace ddlrepl::core {

// The kinds of object that a statement can find through the search path.
enum class NameKind { relation, type, function, operator_, collation };

// All objects that had this name in the schemas where the statement looked for it.
struct FoundName {
  NameKind kind = NameKind::relation;
  std::string schema{};  // empty if the search path was used
  std::string name{};
  Strings identities{};
};

struct Resolution {
  // For a statement on all objects of a schema or of a role: the type and identity of each that it found.
  std::optional<Strings> objects{};
  std::vector<FoundName> names{};
  // Partitions whose detach is pending, and that the statement has reached all the same because its snapshot is older.
  std::vector<QualifiedName> still_attached{};

  bool empty() const { return !objects && names.empty() && still_attached.empty(); }
};

}  // namespace ddlrepl::core
