#include "catalog/objects.hpp"

#include "catalog/reader.hpp"
#include "core/object_words.hpp"
#include "pg/compat.hpp"
#include "store/extension.hpp"

extern "C" {
#include "catalog/catalog.h"
#include "catalog/heap.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_default_acl.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_user_mapping.h"
}

namespace ddlrepl::catalog {
namespace {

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
  return Place{relation->relnamespace, OidIsValid(owner) ? owner : oid,
               relation->relkind == RELKIND_COMPOSITE_TYPE ? ObjectAddress{TypeRelationId, relation->reltype, 0}
                                                           : pg::relation_address(oid)};
}

std::optional<Place> place_in_catalog(const ObjectAddress& object) {
  if (!is_objectclass_supported(object.classId)) return std::nullopt;
  const std::optional<pg::CatalogRow> row = pg::row_of({object.classId, object.objectId, 0});
  if (!row) return std::nullopt;
  const AttrNumber column = PG(get_object_attnum_namespace(object.classId));
  return Place{column == InvalidAttrNumber ? InvalidOid : DatumGetObjectId(row->field(column).value_or(0)),
               InvalidOid,
               {object.classId, object.objectId, 0}};
}

std::vector<FormData_pg_depend> edges(const pg::ColumnValues& keys) {
  std::vector<FormData_pg_depend> found;
  for (const pg::CatalogRow& row : pg::catalog_rows(DependRelationId, keys)) {
    const auto* edge = row.form<Form_pg_depend>();
    found.push_back({edge->classid, edge->objid, edge->objsubid, edge->refclassid, edge->refobjid, edge->refobjsubid,
                     edge->deptype});
  }
  return found;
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
      return Place{type->typnamespace, InvalidOid, object};
    }
    case ConstraintRelationId: {
      const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, object.objectId);
      if (constraint == nullptr) return std::nullopt;
      return Place{constraint->connamespace, constraint->conrelid, {TypeRelationId, constraint->contypid, 0}};
    }
    case StatisticExtRelationId: {
      const auto* statistics = pg::cached<Form_pg_statistic_ext>(STATEXTOID, object.objectId);
      if (statistics == nullptr) return std::nullopt;
      const Place table = place_of_relation(statistics->stxrelid).value_or(Place{});
      return is_local(table) ? table : Place{statistics->stxnamespace, statistics->stxrelid};
    }
    case TriggerRelationId:
    case RewriteRelationId:
    case PolicyRelationId: {
      const std::optional<pg::CatalogRow> row = pg::row_of(object);
      if (!row || (object.classId == TriggerRelationId && row->form<Form_pg_trigger>()->tgisinternal))
        return std::nullopt;
      return place_of_relation(DatumGetObjectId(row->field(kind_of(*row)->table).value()));
    }
    case NamespaceRelationId:
      return Place{object.objectId, InvalidOid, object};
    case ExtensionRelationId:
      return Place{PG(pg::compat::extension_schema(object.objectId)), InvalidOid, object};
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
  const std::string type = pg::str(PG(getObjectTypeDescription(&object, true)));
  core::Object result{action, type, core::portable_identity(type, pg::str(PG(getObjectIdentity(&object, true)))),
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

ObjectAddress column_of_default(Oid column_default) {
  const std::optional<pg::CatalogRow> row = pg::row_of({AttrDefaultRelationId, column_default, 0});
  if (!row) return InvalidObjectAddress;
  return {RelationRelationId, row->form<Form_pg_attrdef>()->adrelid, row->form<Form_pg_attrdef>()->adnum};
}

Oid schema_of(const ObjectAddress& object) {
  if (object.classId == TypeRelationId) return pg::cached<Form_pg_type>(TYPEOID, object.objectId)->typnamespace;
  return place_of(object).value_or(Place{}).schema;
}

std::vector<FormData_pg_depend> edges_from(const ObjectAddress& object) {
  return edges({{Anum_pg_depend_classid, object.classId}, {Anum_pg_depend_objid, object.objectId}});
}

std::vector<FormData_pg_depend> edges_to(Oid catalog, Oid object) {
  return edges({{Anum_pg_depend_refclassid, catalog}, {Anum_pg_depend_refobjid, object}});
}

std::vector<ObjectAddress> dependencies_of(ObjectAddress object) {
  if (object.classId == AttrDefaultRelationId && object.objectSubId != 0) {
    const auto rows = pg::catalog_rows(AttrDefaultRelationId, {{Anum_pg_attrdef_adrelid, object.objectId},
                                                               {Anum_pg_attrdef_adnum, object.objectSubId}});
    if (rows.empty()) return {};
    object.objectId = rows.front().form<Form_pg_attrdef>()->oid;
  }
  std::vector<ObjectAddress> result;
  for (const FormData_pg_depend& edge : edges_from(object))
    result.push_back({edge.refclassid, edge.refobjid, edge.refobjsubid});
  return result;
}

}  // namespace ddlrepl::catalog
