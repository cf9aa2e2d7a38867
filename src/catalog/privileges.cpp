#include <span>

#include "catalog/privileges.hpp"

#include "pg/relations.hpp"

extern "C" {
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "utils/array.h"
}

namespace ddlrepl::catalog {
namespace {

struct PrivilegeName {
  AclMode bit;
  const char* name;
};

constexpr PrivilegeName kPrivileges[] = {
    {ACL_SELECT, "SELECT"},     {ACL_INSERT, "INSERT"},         {ACL_UPDATE, "UPDATE"},   {ACL_DELETE, "DELETE"},
    {ACL_TRUNCATE, "TRUNCATE"}, {ACL_REFERENCES, "REFERENCES"}, {ACL_TRIGGER, "TRIGGER"}, {ACL_EXECUTE, "EXECUTE"},
    {ACL_USAGE, "USAGE"},       {ACL_CREATE, "CREATE"},
#ifdef ACL_MAINTAIN
    {ACL_MAINTAIN, "MAINTAIN"},
#endif
};

// The type under which acldefault knows the object, if it can have privileges.
std::optional<ObjectType> privilege_type(const ObjectAddress& object) {
  switch (object.classId) {
    case RelationRelationId:
      if (object.objectSubId != 0) return OBJECT_COLUMN;
      return PG(get_rel_relkind(object.objectId)) == RELKIND_SEQUENCE ? OBJECT_SEQUENCE : OBJECT_TABLE;
    case ProcedureRelationId:
      return OBJECT_FUNCTION;
    case TypeRelationId:
      return OBJECT_TYPE;
    case NamespaceRelationId:
      return OBJECT_SCHEMA;
    case LanguageRelationId:
      return OBJECT_LANGUAGE;
    case ForeignDataWrapperRelationId:
      return OBJECT_FDW;
    case ForeignServerRelationId:
      return OBJECT_FOREIGN_SERVER;
    default:
      return std::nullopt;
  }
}

// A copy of the object's list of privileges, or null while it has the built-in ones.
Acl* acl_of(const ObjectAddress& object) {
  return pg::guarded([&]() -> Acl* {
    const bool column = object.objectSubId != 0;
    const int cache = column ? ATTNUM : get_object_catcache_oid(object.classId);
    HeapTuple row = column
                        ? SearchSysCache2(ATTNUM, ObjectIdGetDatum(object.objectId), Int16GetDatum(object.objectSubId))
                        : SearchSysCache1(cache, ObjectIdGetDatum(object.objectId));
    if (row == nullptr) return nullptr;
    bool null = false;
    const Datum value =
        SysCacheGetAttr(cache, row, column ? Anum_pg_attribute_attacl : get_object_attnum_acl(object.classId), &null);
    Acl* acl = null ? nullptr : DatumGetAclPCopy(value);
    ReleaseSysCache(row);
    return acl;
  });
}

std::span<const AclItem> items_of(const Acl* acl) { return {ACL_DAT(acl), static_cast<std::size_t>(ACL_NUM(acl))}; }

// The privileges that `acl` gives to the grantee of `item`, from the grantor of `item`.
AclMode held_in(const Acl* acl, const AclItem& item) {
  for (const AclItem& other : items_of(acl))
    if (other.ai_grantee == item.ai_grantee && other.ai_grantor == item.ai_grantor) return ACLITEM_GET_PRIVS(other);
  return ACL_NO_RIGHTS;
}

}  // namespace

Oid owner_of(const ObjectAddress& object) {
  return pg::guarded([&] {
    const int cache = get_object_catcache_oid(object.classId);
    const AttrNumber column = get_object_attnum_owner(object.classId);
    HeapTuple row =
        cache < 0 || column == InvalidAttrNumber ? nullptr : SearchSysCache1(cache, ObjectIdGetDatum(object.objectId));
    if (row == nullptr) return InvalidOid;
    bool null = false;
    const Oid owner = DatumGetObjectId(SysCacheGetAttr(cache, row, column, &null));
    ReleaseSysCache(row);
    return owner;
  });
}

std::vector<core::Privilege> privileges_on(const ObjectAddress& object, const Grantees& grantees) {
  std::vector<core::Privilege> privileges;
  const std::optional<ObjectType> type = privilege_type(object);
  const Acl* acl = type ? acl_of(object) : nullptr;
  if (!type || acl == nullptr) return privileges;
  const Oid owner = owner_of(object);
  const Acl* built_in = PG(acldefault(*type, owner));
  const auto name_of = [&](Oid role) {
    return role == owner ? "" : role == ACL_ID_PUBLIC ? "public" : pg::str(PG(GetUserNameFromId(role, true)));
  };
  const auto add = [&](const AclItem& item, AclMode bits, core::Held held) {
    if (grantees && !grantees->contains(item.ai_grantee)) return;
    for (const PrivilegeName& privilege : kPrivileges)
      if ((bits & privilege.bit) != 0)
        privileges.push_back({.name = privilege.name,
                              .grantee = name_of(item.ai_grantee),
                              .grantor = name_of(item.ai_grantor),
                              .held = held,
                              .changed = true});
  };
  for (const AclItem& item : items_of(acl)) {
    add(item, ACLITEM_GET_GOPTIONS(item), core::Held::grantable);
    add(item, ACLITEM_GET_PRIVS(item) & ~ACLITEM_GET_GOPTIONS(item) & ~held_in(built_in, item), core::Held::granted);
  }
  for (const AclItem& item : items_of(built_in))
    add(item, ACLITEM_GET_PRIVS(item) & ~held_in(acl, item), core::Held::revoked);
  return privileges;
}

std::vector<Grant> grants_in(Datum acl) {
  std::vector<Grant> grants;
  for (const AclItem& item : items_of(PG(DatumGetAclP(acl))))
    for (const PrivilegeName& privilege : kPrivileges)
      if ((ACLITEM_GET_PRIVS(item) & privilege.bit) != 0)
        grants.push_back({privilege.name, item.ai_grantee, (ACLITEM_GET_GOPTIONS(item) & privilege.bit) != 0});
  return grants;
}

}  // namespace ddlrepl::catalog
