#include "catalog/properties.hpp"

#include "catalog/objects.hpp"
#include "catalog/privileges.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_index.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_sequence.h"
#include "utils/array.h"
#include "utils/catcache.h"
#include "utils/ruleutils.h"
}

namespace ddlrepl::catalog {
namespace {

namespace property = core::property;

// A copy of a row of a system cache, with its fields of variable length.
class CachedRow {
 public:
  CachedRow(int cache, Oid oid) : cache_(cache), row_(PG(SearchSysCacheCopy1(cache, ObjectIdGetDatum(oid)))) {}

  template <class Form>
  Form form() const {
    return row_ == nullptr ? nullptr : pg::form<Form>(row_);
  }

  pg::Field field(AttrNumber column) const {
    bool null = false;
    const Datum value = PG(SysCacheGetAttr(cache_, row_, column, &null));
    return null ? pg::Field() : value;
  }

 private:
  int cache_;
  HeapTuple row_;
};

void put(core::Properties& properties, const char* name, std::string value) {
  if (!value.empty()) properties[name] = std::move(value);
}

std::string type_name(Oid type, int32 modifier = -1) {
  const std::string_view built_in = "pg_catalog.";
  const std::string name = PG(format_type_extended(
      type, modifier, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_ALLOW_INVALID));
  return name.starts_with(built_in) ? name.substr(built_in.size()) : name;
}

std::string identity_of(Oid catalog, Oid object) {
  return describe({catalog, object, 0}, {}, core::Action::changed).identity;
}

// Empty for the collation that a type has by itself.
std::string collation_name(Oid collation, Oid type) {
  return !OidIsValid(collation) || collation == PG(get_typcollation(type))
             ? ""
             : identity_of(CollationRelationId, collation);
}

std::string column_names(Oid table, const int16* numbers, int count) {
  core::Strings names;
  for (int i = 0; i < count; i++)
    names.push_back(numbers[i] == 0 ? "(expression)" : pg::str(PG(get_attname(table, numbers[i], true))));
  return core::join(names, ", ");
}

std::string column_names(Oid table, pg::Field array) {
  if (!array) return "";
  ArrayType* numbers = PG(DatumGetArrayTypeP(*array));
  return column_names(table, reinterpret_cast<int16*>(ARR_DATA_PTR(numbers)), ARR_DIMS(numbers)[0]);
}

std::string enum_labels(Oid type) {
  std::map<float, std::string> labels;
  CatCList* rows = PG(SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type)));
  for (int i = 0; i < rows->n_members; i++) {
    const auto* label = pg::form<Form_pg_enum>(&rows->members[i]->tuple);
    labels[label->enumsortorder] = NameStr(label->enumlabel);
  }
  PG(ReleaseCatCacheList(rows));
  core::Strings ordered;
  for (const auto& entry : labels) ordered.push_back(entry.second);
  return core::join(ordered, "\n");
}

void add_sequence(Oid oid, core::Properties& properties) {
  const auto* sequence = pg::cached<Form_pg_sequence>(SEQRELID, oid);
  if (sequence == nullptr) return;
  put(properties, "type", type_name(sequence->seqtypid));
  put(properties, "start", std::to_string(sequence->seqstart));
  put(properties, "increment", std::to_string(sequence->seqincrement));
  put(properties, "minimum", std::to_string(sequence->seqmin));
  put(properties, "maximum", std::to_string(sequence->seqmax));
  put(properties, "cycle", sequence->seqcycle ? "yes" : "");
}

void add_routine(Oid oid, core::Properties& properties) {
  const CachedRow row(PROCOID, oid);
  const auto* routine = row.form<Form_pg_proc>();
  if (routine == nullptr) return;
  put(properties, "result", (routine->proretset ? "SETOF " : "") + type_name(routine->prorettype));
  put(properties, "security", routine->prosecdef ? "definer" : "");
  if (const pg::Field settings = row.field(Anum_pg_proc_proconfig))
    for (const std::string& setting : pg::names_in_array(*settings))
      properties["setting " + setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
}

// The arguments of an extension's function may differ between the versions of that extension.
std::string dependency_name(const ObjectAddress& object) {
  if (object.classId == ProcedureRelationId && OidIsValid(PG(getExtensionOfObject(object.classId, object.objectId))))
    return "function " + pg::qualified({pg::schema_name(PG(get_func_namespace(object.objectId))),
                                        PG(get_func_name(object.objectId))});
  const core::Object described = describe(object, {}, core::Action::changed);
  // A DBA may have made a table partitioned on the subscriber, or a view of it.
  return (object.classId == RelationRelationId ? "relation" : described.type) + ' ' + described.identity;
}

// What the object's names have resolved to. Built-in objects are never recorded, and the indexes and constraints that
// the server picks by itself may be ones that a DBA has added.
void add_dependencies(const ObjectAddress& object, core::Properties& properties) {
  std::set<std::pair<Oid, Oid>> used;
  {
    const pg::OpenRelation depend(DependRelationId, AccessShareLock);
    pg::Scan scan(depend, DependDependerIndexId,
                  {{Anum_pg_depend_classid, F_OIDEQ, ObjectIdGetDatum(object.classId)},
                   {Anum_pg_depend_objid, F_OIDEQ, ObjectIdGetDatum(object.objectId)},
                   {Anum_pg_depend_objsubid, F_INT4EQ, Int32GetDatum(0)}},
                  nullptr);
    while (HeapTuple row = scan.next()) {
      const auto* edge = pg::form<Form_pg_depend>(row);
      const Oid catalog = edge->refclassid;
      if (catalog == IndexRelationId) continue;  // Babelfish records this for each routine, and it names no object.
      if (edge->deptype == DEPENDENCY_NORMAL && edge->refobjid >= FirstNormalObjectId &&
          catalog != NamespaceRelationId && catalog != ConstraintRelationId && catalog != ExtensionRelationId &&
          catalog != LanguageRelationId)
        used.emplace(catalog, edge->refobjid);
    }
  }
  if (used.empty()) return;
  const Oid own_table = place_of(object).value_or(Place{}).table;
  std::set<std::string> types;
  std::set<std::string> others;
  for (const auto& [catalog, oid] : used) {
    if (catalog == RelationRelationId && oid == own_table) continue;
    (catalog == TypeRelationId || catalog == CollationRelationId ? types : others)
        .insert(dependency_name({catalog, oid, 0}));
  }
  put(properties, "dependencies", core::join({others.begin(), others.end()}, ", "));
  put(properties, property::kTypesUsed, core::join({types.begin(), types.end()}, ", "));
}

}  // namespace

Describer::Describer() : plain_names_(quote_all_identifiers, false) {}

std::string Describer::expression(pg::Field stored, Oid table) {
  if (!stored) return "";
  if (!std::exchange(prints_constants_alike_, true)) {
    settings_.force("search_path", "pg_catalog");
    for (const core::Setting& known : core::kSettings)
      if (known.affects_output && strcmp(pg::setting(known), known.implied) != 0)
        settings_.force(known.name, known.implied);
  }
  return pg::guarded([&] {
    auto* tree = static_cast<Node*>(stringToNode(TextDatumGetCString(*stored)));
    return deparse_expression(tree, OidIsValid(table) ? deparse_context_for(get_rel_name(table), table) : NIL, false,
                              false);
  });
}

void Describer::add_index(Oid oid, bool with_expressions, core::Properties& properties) {
  const CachedRow row(INDEXRELID, oid);
  const auto* index = row.form<Form_pg_index>();
  if (index == nullptr) return;
  put(properties, "columns", column_names(index->indrelid, index->indkey.values, index->indnatts));
  put(properties, "uniqueness", index->indisunique ? "unique" : "");
  if (!with_expressions) return;
  put(properties, property::kExpression, expression(row.field(Anum_pg_index_indexprs), index->indrelid));
  put(properties, property::kPredicate, expression(row.field(Anum_pg_index_indpred), index->indrelid));
}

void Describer::add_relation(Oid oid, bool with_expressions, core::Properties& properties) {
  const CachedRow row(RELOID, oid);
  const auto* relation = row.form<Form_pg_class>();
  if (relation == nullptr) return;
  if (relation->relkind == RELKIND_SEQUENCE) return add_sequence(oid, properties);
  if (relation->relkind == RELKIND_INDEX || relation->relkind == RELKIND_PARTITIONED_INDEX) {
    properties.erase(property::kOwner);  // It is always that of its table.
    return add_index(oid, with_expressions, properties);
  }
  put(properties, "persistence", relation->relpersistence == RELPERSISTENCE_UNLOGGED ? "unlogged" : "");
  put(properties, "row security", relation->relrowsecurity ? "enabled" : "");
  if (with_expressions)
    put(properties, "partition bound", expression(row.field(Anum_pg_class_relpartbound), InvalidOid));
}

void Describer::add_constraint(Oid oid, bool with_expressions, core::Properties& properties) {
  const CachedRow row(CONSTROID, oid);
  const auto* constraint = row.form<Form_pg_constraint>();
  if (constraint == nullptr) return;
  if (with_expressions)
    put(properties, property::kExpression, expression(row.field(Anum_pg_constraint_conbin), constraint->conrelid));
  if (constraint->contype != CONSTRAINT_FOREIGN) return;
  put(properties, "columns", column_names(constraint->conrelid, row.field(Anum_pg_constraint_conkey)));
  put(properties, "referenced key",
      identity_of(RelationRelationId, constraint->confrelid) + " (" +
          column_names(constraint->confrelid, row.field(Anum_pg_constraint_confkey)) + ')');
}

void Describer::add_type(Oid oid, bool with_expressions, core::Properties& properties) {
  const CachedRow row(TYPEOID, oid);
  const auto* type = row.form<Form_pg_type>();
  if (type == nullptr) return;
  if (type->typtype == TYPTYPE_ENUM) put(properties, property::kLabels, enum_labels(oid));
  if (type->typtype != TYPTYPE_DOMAIN) return;
  put(properties, "base type", type_name(type->typbasetype, type->typtypmod));
  put(properties, "collation", collation_name(type->typcollation, type->typbasetype));
  put(properties, property::kNullability, type->typnotnull ? "NOT NULL" : "");
  if (with_expressions)
    put(properties, property::kDefault, expression(row.field(Anum_pg_type_typdefaultbin), InvalidOid));
}

core::Properties Describer::object(const ObjectAddress& object, bool with_expressions) {
  core::Properties properties;
  if (const Oid owner = owner_of(object))
    put(properties, property::kOwner, pg::str(PG(GetUserNameFromId(owner, true))));
  if (object.classId == RelationRelationId) add_relation(object.objectId, with_expressions, properties);
  if (object.classId == TypeRelationId) add_type(object.objectId, with_expressions, properties);
  if (object.classId == ProcedureRelationId) add_routine(object.objectId, properties);
  // A constraint's expression and key already name all that it depends on.
  if (object.classId == ConstraintRelationId)
    add_constraint(object.objectId, with_expressions, properties);
  else
    add_dependencies(object, properties);
  return properties;
}

core::Properties Describer::column(Oid table, AttrNumber number, bool with_default) {
  core::Properties properties;
  HeapTuple row = PG(SearchSysCacheCopyAttNum(table, number));
  if (row == nullptr) return properties;
  const auto* column = pg::form<Form_pg_attribute>(row);
  put(properties, "type", type_name(column->atttypid, column->atttypmod));
  put(properties, "collation", collation_name(column->attcollation, column->atttypid));
  put(properties, property::kNullability, column->attnotnull ? "NOT NULL" : "");
  put(properties, "generation",
      column->attgenerated == '\0'                         ? ""
      : column->attgenerated == ATTRIBUTE_GENERATED_STORED ? "stored"
                                                           : "virtual");
  put(properties, property::kIdentity,
      column->attidentity == '\0'                        ? ""
      : column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? "always"
                                                         : "by default");
  if (with_default && column->atthasdef)
    put(properties, property::kDefault, expression(pg::default_of(table, number), table));
  return properties;
}

}  // namespace ddlrepl::catalog
