#include <iterator>
#include <sstream>

#include "catalog/dependents.hpp"

#include "catalog/objects.hpp"
#include "dialect/dialect.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "catalog/pg_operator.h"
#include "utils/catcache.h"
}

namespace ddlrepl::catalog {
namespace {

std::vector<ObjectAddress> direct_dependents(Oid catalog, Oid object) {
  std::vector<ObjectAddress> dependents;
  for (const FormData_pg_depend& edge : edges_to(catalog, object))
    dependents.push_back({edge.classid, edge.objid, edge.objsubid});
  return dependents;
}

void add_type(Oid type, Dependents& found) {
  if (!OidIsValid(type) || !found.types.insert(type).second) return;
  for (const ObjectAddress& dependent : direct_dependents(TypeRelationId, type)) {
    if (dependent.classId == TypeRelationId) add_type(dependent.objectId, found);
    if (dependent.classId != RelationRelationId || dependent.objectSubId == 0) continue;
    found.tables.insert(dependent.objectId);
    add_type(PG(get_rel_type_id(dependent.objectId)), found);
  }
}

bool has_function_named(Oid schema, const std::string& name) {
  return std::ranges::any_of(functions_named(name),
                             [&](Oid function) { return PG(get_func_namespace(function)) == schema; });
}

std::set<std::string> words_in(std::string text) {
  for (char& letter : text)
    letter = IS_HIGHBIT_SET(letter) || isalnum(letter) != 0 || letter == '_'
                 ? static_cast<char>(pg_ascii_tolower(letter))
                 : ' ';
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

// The server does not record what a body that is written as a string calls, so the bodies are searched: those of the
// immutable functions, and of any others that these may call in spite of that label.
class Bodies {
 public:
  Bodies() {
    const pg::OpenRelation functions(ProcedureRelationId, AccessShareLock);
    ScanKeyData key;
    PG(ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
                   ObjectIdGetDatum(FirstNormalObjectId)));
    SysScanDesc scan = PG(systable_beginscan(functions.get(), ProcedureOidIndexId, true, nullptr, 1, &key));
    std::vector<Oid> pending;
    std::multimap<std::string, Oid> others;  // by a word of the name
    while (HeapTuple row = PG(systable_getnext(scan))) {
      const auto* function = pg::form<Form_pg_proc>(row);
      if (function->prolang == ClanguageId) continue;
      if (function->provolatile == PROVOLATILE_IMMUTABLE)
        pending.push_back(function->oid);
      else if (const auto words = words_in(NameStr(function->proname)); !words.empty())
        others.emplace(*words.begin(), function->oid);
    }
    PG(systable_endscan(scan));
    for (std::size_t i = 0; i < pending.size(); i++)
      for (const std::string& word : add(pending[i]))
        while (const auto called = others.extract(word)) pending.push_back(called.mapped());
  }

  std::vector<Oid> callers_of(Oid function) const {
    const Oid schema = PG(get_func_namespace(function));
    const core::QualifiedName name = pg::function_name(function);
    std::vector<Oid> callers;
    for (const Body& body : bodies_) {
      const core::Call call = dialect::current().find_call(body.text, name);
      // Where each tenant's schema has a function of this name, a bare name means the tenant's own.
      if (body.is_dynamic || call == core::Call::qualified ||
          (call == core::Call::bare && (body.schema == schema || !has_function_named(body.schema, name.name))))
        callers.push_back(body.function);
    }
    return callers;
  }

 private:
  struct Body {
    Oid function;
    Oid schema;
    std::string text;
    bool is_dynamic;  // It puts statements together, and so may call anything. An extension's code is trusted not to.
  };

  // Returns the body's words.
  std::set<std::string> add(Oid function) {
    const std::optional<pg::CatalogRow> row = pg::cached_row(PROCOID, ObjectIdGetDatum(function));
    if (!row) return {};
    const auto* form = row->form<Form_pg_proc>();
    const std::string text = row->text(Anum_pg_proc_prosrc);
    std::set<std::string> words = words_in(text);
    const bool is_dynamic = words.contains("execute") &&
                            pg::str(PG(get_language_name(form->prolang, true))) == "plpgsql" &&
                            !OidIsValid(PG(getExtensionOfObject(ProcedureRelationId, function)));
    bodies_.push_back({function, form->pronamespace, text, is_dynamic});
    return words;
  }

  std::vector<Body> bodies_;
};

void add_table_of(const ObjectAddress& object, Dependents& found) {
  const auto place = place_of(object);
  if (!place) return;
  const auto column = static_cast<AttrNumber>(object.objectSubId);
  const bool generates = object.classId == RelationRelationId && column != 0 &&
                         PG(get_attgenerated(object.objectId, column)) == ATTRIBUTE_GENERATED_STORED;
  for (Oid table : pg::with_descendants(place->table)) {
    found.tables.insert(table);
    if (generates) found.generating_tables.insert(table);
  }
}

void add_function(Oid function, const Bodies& bodies, Dependents& found);

// `user` is an object that refers to a function or an operator.
void add_user(const ObjectAddress& user, const Bodies& bodies, Dependents& found) {
  switch (user.classId) {
    case ProcedureRelationId:
      return add_function(user.objectId, bodies, found);
    case OperatorRelationId:
      for (const ObjectAddress& next : direct_dependents(OperatorRelationId, user.objectId))
        add_user(next, bodies, found);
      return;
    case RelationRelationId:
      return add_table_of(user, found);
    case AttrDefaultRelationId: {
      // The value of a plain default arrives with the row.
      const ObjectAddress column = column_of_default(user.objectId);
      if (PG(get_attgenerated(column.objectId, static_cast<AttrNumber>(column.objectSubId))) != '\0')
        add_table_of(column, found);
      return;
    }
    case ConstraintRelationId: {
      const auto* constraint = pg::cached<Form_pg_constraint>(CONSTROID, user.objectId);
      if (constraint == nullptr) return;
      return OidIsValid(constraint->contypid) ? add_type(constraint->contypid, found) : add_table_of(user, found);
    }
    default:
      return;
  }
}

void add_function(Oid function, const Bodies& bodies, Dependents& found) {
  if (!found.functions.insert(function).second) return;
  for (const ObjectAddress& user : direct_dependents(ProcedureRelationId, function)) add_user(user, bodies, found);
  for (Oid caller : bodies.callers_of(function)) add_function(caller, bodies, found);
}

}  // namespace

Dependents holders_of_type(Oid type) {
  Dependents found;
  add_type(type, found);
  return found;
}

Dependents evaluators_of_functions(const std::set<Oid>& functions) {
  Dependents found;
  const Bodies bodies;
  for (Oid function : functions)
    if (pg::cached<Form_pg_proc>(PROCOID, function) != nullptr) add_function(function, bodies, found);
  return found;
}

std::set<Oid> functions_named(const std::string& name) {
  std::set<Oid> functions;
  if (name.size() >= NAMEDATALEN) return functions;
  CatCList* candidates = PG(SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name.c_str())));
  for (int i = 0; i < candidates->n_members; i++)
    functions.insert(pg::form<Form_pg_proc>(&candidates->members[i]->tuple)->oid);
  PG(ReleaseSysCacheList(candidates));
  return functions;
}

std::set<Oid> tables_in_schema(Oid schema) {
  std::set<Oid> tables;
  for (const ObjectAddress& member : direct_dependents(NamespaceRelationId, schema))
    if (pg::is_relation(member) &&
        (pg::is_table(member.objectId) || PG(get_rel_relkind(member.objectId)) == RELKIND_MATVIEW))
      tables.insert(member.objectId);
  return tables;
}

}  // namespace ddlrepl::catalog
