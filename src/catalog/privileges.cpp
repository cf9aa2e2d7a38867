#include <span>

#include "catalog/privileges.hpp"

#include "catalog/reader.hpp"
#include "pg/sql.hpp"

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

struct Access {
  Oid owner;
  const Acl* held;
  const Acl* built_in;
};

// Nothing if the object's kind has no privileges, or if they are the built-in ones and those are not wanted.
std::optional<Access> access_to(const pg::CatalogRow& row, bool even_if_built_in) {
  const core::ObjectKind* kind = kind_of(row);
  if (kind == nullptr || kind->acl.empty()) return std::nullopt;
  const pg::Field stored = row.field(kind->acl);
  if (!stored && (!even_if_built_in || kind->acl_type == '\0')) return std::nullopt;
  const Oid owner = kind->owner.empty()
                        ? pg::cached<Form_pg_class>(RELOID, row.form<Form_pg_attribute>()->attrelid)->relowner
                        : DatumGetObjectId(row.field(kind->owner).value());
  const Acl* built_in = kind->acl_type == '\0'
                            ? PG(make_empty_acl())
                            : PG(DatumGetAclP(DirectFunctionCall2(acldefault_sql, CharGetDatum(kind->acl_type),
                                                                  ObjectIdGetDatum(owner))));
  return Access{owner, stored ? PG(DatumGetAclP(*stored)) : built_in, built_in};
}

std::span<const AclItem> items_of(const Acl* acl) { return {ACL_DAT(acl), static_cast<std::size_t>(ACL_NUM(acl))}; }

// The privileges that `acl` gives to the grantee of `item`, from the grantor of `item`.
AclMode held_in(const Acl* acl, const AclItem& item) {
  for (const AclItem& other : items_of(acl))
    if (other.ai_grantee == item.ai_grantee && other.ai_grantor == item.ai_grantor) return ACLITEM_GET_PRIVS(other);
  return ACL_NO_RIGHTS;
}

}  // namespace

std::vector<core::Grant> grants_on(const pg::CatalogRow& row) {
  std::vector<core::Grant> grants;
  const std::optional<Access> access = access_to(row, true);
  if (!access) return grants;
  for (const AclItem& item : items_of(access->held)) {
    const std::string grantee =
        item.ai_grantee == ACL_ID_PUBLIC ? "PUBLIC" : pg::identifier(pg::role_name(item.ai_grantee));
    const std::string grantor = item.ai_grantor == access->owner ? "" : pg::identifier(pg::role_name(item.ai_grantor));
    for (const PrivilegeName& privilege : kPrivileges)
      if ((ACLITEM_GET_PRIVS(item) & privilege.bit) != 0)
        grants.push_back({grantee, privilege.name, grantor, (ACLITEM_GET_GOPTIONS(item) & privilege.bit) != 0});
  }
  return grants;
}

std::vector<core::Privilege> privileges_on(const pg::CatalogRow& row, const Grantees& grantees) {
  std::vector<core::Privilege> privileges;
  const std::optional<Access> access = access_to(row, false);
  if (!access) return privileges;
  const auto name_of = [&](Oid role) {
    return role == access->owner ? "" : role == ACL_ID_PUBLIC ? "public" : pg::str(PG(GetUserNameFromId(role, true)));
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
  for (const AclItem& item : items_of(access->held)) {
    add(item, ACLITEM_GET_GOPTIONS(item), core::Held::grantable);
    add(item, ACLITEM_GET_PRIVS(item) & ~ACLITEM_GET_GOPTIONS(item) & ~held_in(access->built_in, item),
        core::Held::granted);
  }
  for (const AclItem& item : items_of(access->built_in))
    add(item, ACLITEM_GET_PRIVS(item) & ~held_in(access->held, item), core::Held::revoked);
  return privileges;
}

}  // namespace ddlrepl::catalog
