#include "catalog/scopes.hpp"

#include "store/brought.hpp"

namespace ddlrepl::catalog {

std::vector<const Publication*> capturers_of(const Place& place, const Publications& publications) {
  std::optional<std::set<Oid>> bringers;
  const auto has_brought = [&](const Publication& publication) {
    if (place.whole.objectId < FirstNormalObjectId) return false;
    if (!bringers) bringers = store::bringers_of(place.whole);
    return bringers->contains(publication.oid);
  };
  std::vector<const Publication*> capturers;
  for (const Publication& publication : publications)
    if (publication.captures && (publication.in_own_scope(place) || has_brought(publication)))
      capturers.push_back(&publication);
  return capturers;
}

}  // namespace ddlrepl::catalog
