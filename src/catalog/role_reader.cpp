#include "catalog/role_reader.hpp"

#include "core/schema.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/pg_auth_members.h"
#include "catalog/pg_db_role_setting.h"
#include "catalog/pg_shdescription.h"
#include "common/hashfn.h"
#include "utils/varlena.h"
}

namespace ddlrepl::catalog {
namespace {

using Kind = core::RoleFact::Kind;

void each_row(Oid catalog, Snapshot snapshot, const std::function<void(HeapTuple)>& take) {
  const pg::OpenRelation table(catalog, AccessShareLock);
  for (pg::Scan scan(table, InvalidOid, {}, snapshot); HeapTuple row = scan.next();) take(row);
}

// Another database may have written it in another encoding.
bool is_readable(const std::string& text) {
  return PG(pg_verifymbstr(text.c_str(), static_cast<int>(text.size()), true));
}

// For some settings the server takes each literal as one item of a list.
std::string value_as_sql(const std::string& name, const std::string& value) {
  List* items = NIL;
  if ((PG(GetConfigOptionFlags(name.c_str(), true)) & GUC_LIST_QUOTE) == 0 ||
      !PG(SplitGUCList(pstrdup(value.c_str()), ',', &items)) || items == NIL)
    return pg::literal(value);
  core::Strings literals;
  for (const char* item : pg::items<char>(items)) literals.push_back(pg::literal(item));
  return core::join(literals, ", ");
}

class RoleReader {
 public:
  core::RoleState read(Snapshot snapshot) {
    for (const auto& [catalog, take] : {std::pair(Oid{AuthIdRelationId}, &RoleReader::take_role),
                                        {AuthMemRelationId, &RoleReader::take_membership},
                                        {DbRoleSettingRelationId, &RoleReader::take_settings},
                                        {SharedDescriptionRelationId, &RoleReader::take_comment}}) {
      const pg::Catalog& columns = pg::Catalog::of(catalog);
      each_row(catalog, snapshot, [&, take = take](HeapTuple row) { (this->*take)({row, columns}); });
    }
    return std::move(state_);
  }

 private:
  void add(Oid role, Kind kind, const std::string& item, const std::string& value, const std::string& grantor = "") {
    if (names_.contains(role) && !predefined_.contains(role) && is_readable(item + value))
      state_.facts[{names_.at(role), kind, item, grantor}] = value;
  }

  void take_role(const pg::CatalogRow& row) {
    const auto* role = row.form<Form_pg_authid>();
    if (!is_readable(NameStr(role->rolname))) return;
    const std::string& name = names_[role->oid] = pg::identifier(NameStr(role->rolname));
    if (IsReservedName(NameStr(role->rolname))) predefined_.insert(role->oid);
    add(role->oid, Kind::role, "", std::to_string(role->oid));
    for (const auto& [is_set, word] : {std::pair(role->rolsuper, "SUPERUSER"),
                                       {role->rolcreaterole, "CREATEROLE"},
                                       {role->rolcreatedb, "CREATEDB"},
                                       {role->rolcanlogin, "LOGIN"},
                                       {role->rolreplication, "REPLICATION"},
                                       {role->rolbypassrls, "BYPASSRLS"}})
      if (is_set) add(role->oid, Kind::attribute, std::string("NO") + word, word);
    if (!role->rolinherit) add(role->oid, Kind::attribute, "INHERIT", "NOINHERIT");
    if (role->rolconnlimit != -1)
      add(role->oid, Kind::attribute, "CONNECTION LIMIT -1", "CONNECTION LIMIT " + std::to_string(role->rolconnlimit));
    if (const pg::Field until = row.field(Anum_pg_authid_rolvaliduntil))
      add(role->oid, Kind::attribute, "VALID UNTIL 'infinity'",
          "VALID UNTIL " + pg::literal(pg::text_of(*until, TIMESTAMPTZOID)));
    if (const pg::Field password = row.field(Anum_pg_authid_rolpassword)) {
      const std::string& verifier = state_.verifiers[name] = pg::literal(pg::text_of(*password));
      const auto* bytes = reinterpret_cast<const unsigned char*>(verifier.data());
      add(role->oid, Kind::password, "",
          std::to_string(hash_bytes_extended(bytes, static_cast<int>(verifier.size()), 0)));
    }
  }

  void take_membership(const pg::CatalogRow& row) {
    const auto* grant = row.form<Form_pg_auth_members>();
    if (!names_.contains(grant->roleid)) return;
    std::string options(grant->admin_option ? 1 : 0, core::kAdminOption);
    if (state_.has_grantors && DatumGetBool(row.field("inherit_option").value())) options += core::kInheritOption;
    if (!state_.has_grantors || DatumGetBool(row.field("set_option").value())) options += core::kSetOption;
    const bool names_grantor =
        state_.has_grantors && grant->grantor != BOOTSTRAP_SUPERUSERID && names_.contains(grant->grantor);
    add(grant->member, Kind::membership, names_.at(grant->roleid), options,
        names_grantor ? names_.at(grant->grantor) : "");
  }

  // The subscriber's database may have another name, so a setting for one database stays local.
  void take_settings(const pg::CatalogRow& row) {
    const auto* settings = row.form<Form_pg_db_role_setting>();
    const pg::Field entries = row.field(Anum_pg_db_role_setting_setconfig);
    if (OidIsValid(settings->setdatabase) || !entries) return;
    for (const std::string& entry : pg::names_in_array(*entries)) {
      const std::string name = entry.substr(0, entry.find('='));
      add(settings->setrole, Kind::setting, pg::identifier(name),
          value_as_sql(name, entry.substr(entry.find('=') + 1)));
    }
  }

  void take_comment(const pg::CatalogRow& row) {
    const auto* comment = row.form<Form_pg_shdescription>();
    if (comment->classoid == AuthIdRelationId)
      add(comment->objoid, Kind::comment, "",
          pg::literal(pg::text_of(row.field(Anum_pg_shdescription_description).value())));
  }

  core::RoleState state_{.has_grantors = pg::compat::kMajor >= core::kFirstMajorWithGrantors};
  std::map<Oid, std::string> names_{{InvalidOid, "ALL"}};
  std::set<Oid> predefined_;
};

}  // namespace

core::RoleState read_roles(Snapshot snapshot) {
  const pg::Scratch scratch;
  pg::OwnSettings settings;
  settings.force("TimeZone", "UTC");
  return RoleReader().read(snapshot);
}

std::uint64_t with_row_version(std::uint64_t version, HeapTuple row) {
  const std::uint32_t parts[] = {ItemPointerGetBlockNumber(&row->t_self), ItemPointerGetOffsetNumber(&row->t_self),
                                 HeapTupleHeaderGetRawXmin(row->t_data), row->t_tableOid};
  return version + hash_bytes_extended(reinterpret_cast<const unsigned char*>(parts), sizeof parts, 0);
}

std::uint64_t version_of_roles(Snapshot snapshot) {
  std::uint64_t version = 0;
  for (Oid catalog : {AuthIdRelationId, AuthMemRelationId, DbRoleSettingRelationId, SharedDescriptionRelationId})
    each_row(catalog, snapshot, [&](HeapTuple row) { version = with_row_version(version, row); });
  return version;
}

}  // namespace ddlrepl::catalog
