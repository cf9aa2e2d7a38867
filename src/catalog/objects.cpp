#include "catalog/objects.hpp"

#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "store/extension.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/index.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_user_mapping.h"
}

namespace ddlrepl::catalog {
namespace {

// A row of a catalog that has no cache.
template <class Form>
Form catalog_row(const ObjectAddress& object, Oid index) {
  const pg::OpenRelation catalog(object.classId, AccessShareLock);
  pg::Scan scan(catalog, index, {{1, F_OIDEQ, ObjectIdGetDatum(object.objectId)}}, nullptr);
  HeapTuple row = scan.next();
  return row == nullptr ? nullptr : pg::form<Form>(PG(heap_copytuple(row)));
}

// While the object access hook runs, only the relation cache knows of a new relation.
FormData_pg_class new_relation(Oid oid) {
  return pg::guarded([&] {
    FormData_pg_class row{};
    if (Relation relation = RelationIdGetRelation(oid)) {
      memcpy(&row, relation->rd_rel, CLASS_TUPLE_SIZE);
      RelationClose(relation);
    }
    return row;
  });
}

std::optional<Place> place_of_relation(Oid oid) {
  const auto* relation = pg::cached<Form_pg_class>(RELOID, oid);
  if (relation == nullptr || relation->relkind == RELKIND_TOASTVALUE || OidIsValid(relation->relrewrite))
    return std::nullopt;
  if (relation->relkind == RELKIND_INDEX || relation->relkind == RELKIND_PARTITIONED_INDEX)
    return place_of_relation(PG(IndexGetRelation(oid, true)));
  Oid owner = InvalidOid;
  int32 column = 0;
  if (relation->relkind == RELKIND_SEQUENCE && !PG(sequenceIsOwned(oid, DEPENDENCY_AUTO, &owner, &column)))
    PG(sequenceIsOwned(oid, DEPENDENCY_INTERNAL, &owner, &column));
  return Place{relation->relnamespace, OidIsValid(owner) ? owner : oid};
}

std::optional<Place> place_in_catalog(const ObjectAddress& object) {
  if (!is_objectclass_supported(object.classId)) return std::nullopt;
  return pg::guarded([&]() -> std::optional<Place> {
    Relation catalog = table_open(object.classId, AccessShareLock);
    HeapTuple row = get_catalog_object_by_oid(catalog, get_object_attnum_oid(object.classId), object.objectId);
    const AttrNumber column = get_object_attnum_namespace(object.classId);
    Place place;
    bool null = false;
    if (row != nullptr && column != InvalidAttrNumber)
      place.schema = DatumGetObjectId(heap_getattr(row, column, RelationGetDescr(catalog), &null));
    table_close(catalog, AccessShareLock);
    if (row == nullptr) return std::nullopt;
    return place;
  });
}

// Major versions spell two things differently in an identity. This gives the newer spelling.
std::string portable(std::string identity, Oid catalog) {
  const std::string_view schema = "pg_catalog.";
  const std::string_view type = "pg_catalog.json";
  for (auto at = identity.find(type); at != std::string::npos; at = identity.find(type, at + 1))
    if (strchr(",) [", identity[at + type.size()]) != nullptr) identity.erase(at, schema.size());
  if (const auto at = identity.rfind(" on language "); catalog == TransformRelationId && at != std::string::npos)
    identity.erase(at, strlen(" on"));
  return identity;
}

}  // namespace

std::optional<Place> place_of(const ObjectAddress& object) {
  switch (object.classId) {
    case RelationRelationId:
      return place_of_relation(object.objectId);
    case TypeRelationId: {
      const auto* type = pg::cached<Form_pg_type>(TYPEOID, object.objectId);
      if (type == nullptr || IsTrueArrayType(type)) return std::nullopt;
      if (OidIsValid(type->typrelid) && PG(get_rel_relkind(type->typrelid)) != RELKIND_COMPOSITE_TYPE)
        return std::nullopt;
      return Place{type->typnamespace};
    }
    case ConstraintRelationId: {
      const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
      if (constraint == nullptr) return std::nullopt;
      return Place{constraint->connamespace, constraint->conrelid};
    }
    case StatisticExtRelationId: {
      const auto* statistics = pg::cached<Form_pg_statistic_ext>(STATEXTOID, object.objectId);
      if (statistics == nullptr) return std::nullopt;
      const Place table = place_of_relation(statistics->stxrelid).value_or(Place{});
      return is_local(table) ? table : Place{statistics->stxnamespace, statistics->stxrelid};
    }
    case TriggerRelationId: {
      const auto* trigger = catalog_row<Form_pg_trigger>(object, TriggerOidIndexId);
      return trigger == nullptr || trigger->tgisinternal ? std::nullopt : place_of_relation(trigger->tgrelid);
    }
    case RewriteRelationId: {
      const auto* rule = catalog_row<Form_pg_rewrite>(object, RewriteOidIndexId);
      return rule == nullptr ? std::nullopt : place_of_relation(rule->ev_class);
    }
    case PolicyRelationId: {
      const auto* policy = catalog_row<Form_pg_policy>(object, PolicyOidIndexId);
      return policy == nullptr ? std::nullopt : place_of_relation(policy->polrelid);
    }
    case NamespaceRelationId:
      return Place{object.objectId};
    case ExtensionRelationId:
      return Place{PG(pg::compat::extension_schema(object.objectId))};
    case AttrDefaultRelationId:
    case AccessMethodOperatorRelationId:
    case AccessMethodProcedureRelationId:
    case DefaultAclRelationId:
    case UserMappingRelationId:
      return std::nullopt;
    default:
      return place_in_catalog(object);
  }
}

void add_created(std::vector<ObjectAddress>& created, const ObjectAddress& object) {
  if (pg::is_relation(object)) {
    const FormData_pg_class relation = new_relation(object.objectId);
    if (IsToastNamespace(relation.relnamespace)) return;
    // The row type and its array type come just before.
    if (relation.relkind != RELKIND_COMPOSITE_TYPE && created.size() >= 2) {
      const auto types = created.end() - 2;
      if (types->classId == TypeRelationId && types->objectId == relation.reltype) created.erase(types, created.end());
    }
  }
  created.push_back(object);
}

bool starts_rewrite(const ObjectAddress& object) {
  return pg::is_relation(object) && OidIsValid(new_relation(object.objectId).relrewrite);
}

bool is_local(const Place& place) {
  return OidIsValid(place.schema) && (store::is_own_schema(place.schema) || PG(isAnyTempNamespace(place.schema)));
}

core::Object describe(const ObjectAddress& object, const Place& place, core::Action action) {
  const pg::Swap<bool> plain_names(quote_all_identifiers, false);
  core::Object result{action, pg::str(PG(getObjectTypeDescription(&object, true))),
                      portable(pg::str(PG(getObjectIdentity(&object, true))), object.classId),
                      pg::schema_name(place.schema)};
  if (OidIsValid(place.table)) result.table = pg::str(PG(get_rel_name(place.table)));
  if (action != core::Action::created) return result;
  if (pg::is_relation(object) && object.objectId != place.table)
    result.name = pg::str(PG(get_rel_name(object.objectId)));
  if (object.classId == StatisticExtRelationId)
    result.name = NameStr(pg::cached<Form_pg_statistic_ext>(STATEXTOID, object.objectId)->stxname);
  if (object.classId == ConstraintRelationId) {
    const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
    result.name = NameStr(constraint->conname);
    // Major versions differ in which of these they make.
    if (constraint->contype == 'n') result.type = "not-null constraint";
    if (constraint->contype == CONSTRAINT_FOREIGN && OidIsValid(constraint->conparentid))
      result.type = "partition constraint";
  }
  return result;
}

std::string shape_of(Oid relation) {
  const char kind = PG(get_rel_relkind(relation));
  if (kind == RELKIND_SEQUENCE) return "";
  const bool index = kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX;
  return pg::query_column(index ? "SELECT pg_get_indexdef($1::oid)"
                                : "SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' "
                                  "ORDER BY attname) FROM pg_attribute "
                                  "WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped",
                          {std::to_string(relation)})
      .at(0);
}

ObjectAddress column_of_default(Oid column_default) {
  const auto* row = catalog_row<Form_pg_attrdef>({AttrDefaultRelationId, column_default, 0}, AttrDefaultOidIndexId);
  return row == nullptr ? InvalidObjectAddress : ObjectAddress{RelationRelationId, row->adrelid, row->adnum};
}

Oid schema_of(const ObjectAddress& object) {
  if (object.classId == TypeRelationId) return pg::cached<Form_pg_type>(TYPEOID, object.objectId)->typnamespace;
  return place_of(object).value_or(Place{}).schema;
}

std::vector<ObjectAddress> dependencies_of(ObjectAddress object) {
  if (object.classId == AttrDefaultRelationId && object.objectSubId != 0) {
    const pg::OpenRelation defaults(AttrDefaultRelationId, AccessShareLock);
    pg::Scan column(defaults, AttrDefaultIndexId,
                    {{Anum_pg_attrdef_adrelid, F_OIDEQ, ObjectIdGetDatum(object.objectId)},
                     {Anum_pg_attrdef_adnum, F_INT2EQ, Int16GetDatum(object.objectSubId)}},
                    nullptr);
    HeapTuple row = column.next();
    if (row == nullptr) return {};
    object.objectId = pg::form<Form_pg_attrdef>(row)->oid;
  }
  const pg::OpenRelation depend(DependRelationId, AccessShareLock);
  pg::Scan scan(depend, DependDependerIndexId,
                {{Anum_pg_depend_classid, F_OIDEQ, ObjectIdGetDatum(object.classId)},
                 {Anum_pg_depend_objid, F_OIDEQ, ObjectIdGetDatum(object.objectId)}},
                nullptr);
  std::vector<ObjectAddress> result;
  while (HeapTuple row = scan.next()) {
    const auto* edge = pg::form<Form_pg_depend>(row);
    result.push_back({edge->refclassid, edge->refobjid, edge->refobjsubid});
  }
  return result;
}

}  // namespace ddlrepl::catalog
