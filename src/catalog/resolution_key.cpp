#include "catalog/resolution_key.hpp"

#include "pg/catalog_rows.hpp"

namespace ddlrepl::catalog {
namespace {

std::string key_of(const ObjectAddress& object, Oid extension) {
  const ObjectAddress whole{OidIsValid(extension) ? Oid{ExtensionRelationId} : object.classId,
                            OidIsValid(extension) ? extension : object.objectId, 0};
  const core::Object described = describe(whole, {}, core::Action::changed);
  return described.type + ' ' + described.identity;
}

}  // namespace

std::string resolution_key(const ObjectAddress& object) {
  return key_of(object, PG(getExtensionOfObject(object.classId, object.objectId)));
}

core::Strings resolution_keys(const std::vector<ObjectAddress>& objects) {
  std::map<std::pair<Oid, Oid>, Oid> extensions;  // by the catalog and the OID of a member
  for (const pg::CatalogRow& row :
       pg::catalog_rows(DependRelationId, {{Anum_pg_depend_refclassid, ExtensionRelationId}}))
    if (const auto* edge = row.form<Form_pg_depend>(); edge->deptype == DEPENDENCY_EXTENSION)
      extensions[{edge->classid, edge->objid}] = edge->refobjid;
  core::Strings keys;
  for (const ObjectAddress& object : objects) {
    const auto member = extensions.find({object.classId, object.objectId});
    keys.push_back(key_of(object, member == extensions.end() ? InvalidOid : member->second));
  }
  return keys;
}

}  // namespace ddlrepl::catalog
