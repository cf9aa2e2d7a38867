// A database's publications, which no replication carries.
#pragma once

#include "cli/mappings.hpp"
#include "cli/unreplicated/mirror.hpp"

namespace ddlrepl::cli {

// In two parts, because a publication must exist before the first row that its consumers decode has changed, and its
// owner may not exist by then.
struct PublicationScripts {
  MirrorScript create;
  std::string complete;  // owners, comments and ddlrepl.publish
};

// Gives the target the source's publications. One of the same name that differs is replaced if `may_replace`, and is an
// error otherwise. The one named `spared` is left as it is, and is made only if `with_spared`.
PublicationScripts mirror_publications(Connection& source, Connection& target, const NameMappings& mappings,
                                       const std::string& spared, bool with_spared, bool may_replace);

}  // namespace ddlrepl::cli
