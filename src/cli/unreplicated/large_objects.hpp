// Large objects, which replication does not carry.
#pragma once

#include "cli/connection.hpp"

namespace ddlrepl::cli {

// By OID, a digest of each large object's data, owner, privileges and comment. Reads all their data.
std::map<std::string, std::string> list_large_objects(Connection& connection);

// Makes the target's large objects like the source's. After the first pass it reads only the data of those that
// changed.
class LargeObjectCopier {
 public:
  // A target that was once the primary has only copies of the source's large objects. Any other target may have its
  // own too, and those are neither removed nor overwritten.
  explicit LargeObjectCopier(bool target_has_only_copies) : target_has_only_copies_(target_has_only_copies) {}

  // Returns how many it has copied or removed.
  std::size_t copy_changes(Connection& source, Connection& target);

 private:
  std::size_t copy_batch(Connection& source, Connection& target, const Strings& oids) const;

  bool target_has_only_copies_;
  std::optional<std::map<std::string, std::string>> copied_versions_;
};

}  // namespace ddlrepl::cli
