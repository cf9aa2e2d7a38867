#include "pg/columns.hpp"

extern "C" {
#include "parser/parse_coerce.h"
}

namespace ddlrepl::pg {
namespace {

std::vector<TypeUse> parts_of(const TypeUse& use) {
  const auto* type = cached<Form_pg_type>(TYPEOID, use.type);
  if (type == nullptr) return {};
  if (type->typtype == TYPTYPE_DOMAIN) return {{type->typbasetype, type->typtypmod, use.collation}};
  if (IsTrueArrayType(type)) return {{type->typelem, use.modifier, use.collation}};
  if (type->typtype == TYPTYPE_MULTIRANGE) return {{PG(get_multirange_range(use.type))}};
  if (type->typtype == TYPTYPE_RANGE) return {{PG(get_range_subtype(use.type)), -1, PG(get_range_collation(use.type))}};
  std::vector<TypeUse> fields;
  if (type->typtype == TYPTYPE_COMPOSITE)
    for (const auto& field : columns_of(OpenRelation(type->typrelid, AccessShareLock)))
      fields.push_back({field.atttypid, field.atttypmod, field.attcollation});
  return fields;
}

}  // namespace

std::vector<FormData_pg_attribute> columns_of(const OpenRelation& table) {
  std::vector<FormData_pg_attribute> columns;
  for (int i = 0; i < RelationGetNumberOfAttributes(table.get()); i++)
    if (const auto* column = TupleDescAttr(RelationGetDescr(table.get()), i); !column->attisdropped)
      columns.push_back(*column);
  return columns;
}

core::Strings column_names(Oid table) {
  core::Strings names;
  for (const auto& column : columns_of(OpenRelation(table, AccessShareLock)))
    names.emplace_back(NameStr(column.attname));
  return names;
}

std::vector<TypeUse> types_within(const TypeUse& outermost) {
  std::vector<TypeUse> all{outermost};
  for (std::size_t i = 0; i < all.size(); i++) {
    const std::vector<TypeUse> parts = parts_of(all[i]);
    all[i].is_container = !parts.empty();
    all.insert(all.end(), parts.begin(), parts.end());
  }
  return all;
}

bool names_an_object(Oid type) {
  constexpr Oid kTypes[] = {ACLITEMOID,       REGCLASSOID,     REGCOLLATIONOID, REGCONFIGOID,
                            REGDICTIONARYOID, REGNAMESPACEOID, REGOPEROID,      REGOPERATOROID,
                            REGPROCOID,       REGPROCEDUREOID, REGROLEOID,      REGTYPEOID};
  return std::ranges::count(kTypes, type) > 0;
}

}  // namespace ddlrepl::pg
