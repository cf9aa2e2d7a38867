// A table's columns, and the types that they are made of.
#pragma once

#include "pg/relations.hpp"

namespace ddlrepl::pg {

// Copies of the columns that have not been dropped, in their order.
std::vector<FormData_pg_attribute> columns_of(const OpenRelation& table);

core::Strings column_names(Oid table);

struct TypeUse {
  Oid type;
  int32 modifier = -1;
  Oid collation = InvalidOid;
  bool is_container = false;  // It is a domain, an array, a composite type or a range.
};

// The type itself, and all that it holds at any depth.
std::vector<TypeUse> types_within(const TypeUse& outermost);

// Whether a value of this type is the OID of an object, and shows as its name: regclass and its like, or aclitem.
bool names_an_object(Oid type);

// Whether the type is one of the server's own, whose text it refuses to read.
inline bool is_inner_type(Oid type) {
  return type == PG_NODE_TREEOID || type == PG_NDISTINCTOID || type == PG_DEPENDENCIESOID || type == PG_MCV_LISTOID;
}

}  // namespace ddlrepl::pg
