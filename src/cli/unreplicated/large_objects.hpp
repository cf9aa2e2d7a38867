// Large objects, which replication does not carry.
#pragma once

#include "cli/mappings.hpp"

namespace ddlrepl::cli {

// By OID, a digest of each large object's data, owner, privileges and comment. Reads all their data. The roles
// have the names that `mappings` give them. The digests can be compared with those of `other`.
std::map<std::string, std::string> list_large_objects(Connection& connection, const Connection& other,
                                                      const NameMappings& mappings);

// Makes the target's large objects like the source's. After the first pass it reads only the data of those that
// changed.
class LargeObjectCopier {
 public:
  // A target that was once the primary has only copies of the source's large objects. Any other target may have its
  // own too, and those are neither removed nor overwritten.
  LargeObjectCopier(bool target_has_only_copies, const NameMappings& mappings)
      : target_has_only_copies_(target_has_only_copies), mappings_(mappings) {}

  // Returns how many it has copied or removed. While the source still takes writes, a role that the target lacks may be
  // on its way, so its large objects are left for the last pass. That pass makes the role, without any attribute.
  std::size_t copy_changes(Connection& source, Connection& target, bool is_last_pass);

 private:
  std::optional<std::size_t> copy_batch(Connection& source, Connection& target, const Strings& oids,
                                        bool is_last_pass) const;

  bool target_has_only_copies_;
  const NameMappings& mappings_;
  std::optional<std::map<std::string, std::string>> copied_versions_;
};

}  // namespace ddlrepl::cli
