// How an event lists the objects that a statement has found.
#pragma once

#include "catalog/objects.hpp"

namespace ddlrepl::catalog {

// An extension stands for its members, which differ between versions.
inline std::string resolution_key(const ObjectAddress& object) {
  const Oid extension = PG(getExtensionOfObject(object.classId, object.objectId));
  const ObjectAddress whole{OidIsValid(extension) ? Oid{ExtensionRelationId} : object.classId,
                            OidIsValid(extension) ? extension : object.objectId, 0};
  const core::Object described = describe(whole, {}, core::Action::changed);
  return described.type + ' ' + described.identity;
}

}  // namespace ddlrepl::catalog
