#include "statements/names.hpp"

#include "catalog/objects.hpp"
#include "dialect/dialect.hpp"
#include "pg/compat.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"
#include "statements/rewrite.hpp"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "parser/parser.h"
#include "utils/catcache.h"
}

namespace ddlrepl::statements {
namespace {

using core::NameKind;
using Use = core::Mention::Use;

// Several functions or operators can share a name, and the one that fits best is chosen, wherever it is in the path.
bool is_overloaded(NameKind kind) { return kind == NameKind::function || kind == NameKind::operator_; }

// Plain server code: the OIDs of the rows that have this name in this schema. The name is the cache's first key.
List* listed_in_cache(int cache, Oid catalog, const char* name, Oid schema) {
  CatCList* rows = SearchSysCacheList1(cache, CStringGetDatum(name));
  List* oids = NIL;
  for (int i = 0; i < rows->n_members; i++) {
    HeapTuple row = &rows->members[i]->tuple;
    bool null = false;
    if (DatumGetObjectId(SysCacheGetAttr(cache, row, get_object_attnum_namespace(catalog), &null)) == schema)
      oids = lappend_oid(oids, DatumGetObjectId(SysCacheGetAttr(cache, row, get_object_attnum_oid(catalog), &null)));
  }
  ReleaseSysCacheList(rows);
  return oids;
}

void add_named(NameKind kind, const char* name, Oid schema, std::vector<ObjectAddress>& objects) {
  const auto add = [&](Oid catalog, Oid object) {
    if (object >= FirstNormalObjectId) objects.push_back({catalog, object, 0});
  };
  const auto add_listed = [&](int cache, Oid catalog) {
    for (Oid object : pg::oids(PG(listed_in_cache(cache, catalog, name, schema)))) add(catalog, object);
  };
  switch (kind) {
    case NameKind::relation:
      return add(RelationRelationId, PG(get_relname_relid(name, schema)));
    case NameKind::type:
      return add(TypeRelationId,
                 PG(GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name), ObjectIdGetDatum(schema))));
    case NameKind::function:
      return add_listed(PROCNAMEARGSNSP, ProcedureRelationId);
    case NameKind::operator_:
      return add_listed(OPERNAMENSP, OperatorRelationId);
    case NameKind::collation:
      return add_listed(COLLNAMEENCNSP, CollationRelationId);
  }
}

std::string identity_of(const ObjectAddress& object) {
  return catalog::describe(object, {}, core::Action::changed).identity;
}

void cut_to_name(std::string& text) {
  if (text.size() >= NAMEDATALEN)
    text.resize(pg_mbcliplen(text.c_str(), static_cast<int>(text.size()), NAMEDATALEN - 1));
}

// Changes the name in the object's own catalog row and nowhere else. Does nothing if the object is gone.
void set_name(const ObjectAddress& object, const std::string& name) {
  if (pg::is_relation(object)) PG(LockRelationOid(object.objectId, ShareUpdateExclusiveLock));
  const pg::OpenRelation catalog(object.classId, RowExclusiveLock);
  pg::guarded([&] {
    HeapTuple row = get_catalog_object_by_oid(catalog.get(), get_object_attnum_oid(object.classId), object.objectId);
    if (row == nullptr) return;
    int column = get_object_attnum_name(object.classId);
    Datum value = DirectFunctionCall1(namein, CStringGetDatum(name.c_str()));
    bool null = false;
    CatalogTupleUpdate(catalog.get(), &row->t_self,
                       heap_modify_tuple_by_cols(row, RelationGetDescr(catalog.get()), 1, &column, &value, &null));
    CommandCounterIncrement();
  });
}

// The objects here that could be chosen in place of those that the publisher had.
std::vector<ObjectAddress> rivals_of(const core::FoundName& name) {
  std::vector<ObjectAddress> rivals;
  bool has_original = false;
  for (const ObjectAddress& object : objects_named(name.kind, name.name, schemas_to_search(name.schema))) {
    if (core::contains(name.identities, identity_of(object)))
      has_original = true;
    else if (!has_original || is_overloaded(name.kind))
      rivals.push_back(object);
  }
  // Another version of an extension may have other functions in place of the publisher's.
  if (is_overloaded(name.kind))
    std::erase_if(rivals, [](const ObjectAddress& object) {
      return OidIsValid(PG(getExtensionOfObject(object.classId, object.objectId)));
    });
  return has_original ? rivals : std::vector<ObjectAddress>();
}

}  // namespace

std::vector<ObjectAddress> objects_named(NameKind kind, const std::string& name, const std::vector<Oid>& schemas) {
  std::vector<ObjectAddress> objects;
  if (name.size() < NAMEDATALEN)
    for (Oid schema : schemas) add_named(kind, name.c_str(), schema, objects);
  return objects;
}

std::vector<Oid> schemas_to_search(const std::string& schema) {
  std::vector<Oid> schemas =
      schema.empty() ? pg::oids(PG(pg::compat::explicit_search_path())) : std::vector<Oid>{pg::find_schema(schema)};
  const std::string_view own = dialect::current().own_schema();
  const Oid built_in = own.empty() ? InvalidOid : pg::find_schema(std::string(own));
  std::erase_if(schemas, [&](Oid oid) { return !OidIsValid(oid) || isTempNamespace(oid) || oid == built_in; });
  return schemas;
}

MentionedNames::MentionedNames(Node* tree, const std::string& text) {
  // The server has already said which names it has cut short.
  const pg::Swap<int> quiet(client_min_messages, std::max(client_min_messages, WARNING));
  const pg::Swap<bool> strings(standard_conforming_strings, parsed_with_conforming_strings(tree, text));
  const core::Tokens tokens = pg::scan(text);
  speaks_of_schemas_ = core::find_word(tokens, "schema") < tokens.size();
  mentions_ = core::mentions_in(text, tokens);
  for (core::Mention& mention : mentions_) {
    cut_to_name(mention.schema);
    cut_to_name(mention.name);
  }
}

void MentionedNames::look_up() {
  const std::vector<Oid> path = schemas_to_search("");
  path_length_ = path.size();
  schemas_ = path;
  found_.clear();
  for (const core::Mention& mention : mentions_) {
    const std::vector<Oid> named = mention.schema.empty() ? std::vector<Oid>() : schemas_to_search(mention.schema);
    const std::vector<Oid>& searched = mention.schema.empty() ? path : named;
    schemas_.insert(schemas_.end(), named.begin(), named.end());
    if (mention.use == Use::operator_ || mention.use == Use::collation) {
      look_up(mention.use == Use::operator_ ? NameKind::operator_ : NameKind::collation, mention, searched);
      continue;
    }
    if (speaks_of_schemas_)
      if (const Oid schema = pg::find_schema(mention.name)) schemas_.push_back(schema);
    const std::size_t found_before = found_.size();
    look_up(NameKind::relation, mention, searched);
    // In one schema, a type with a table's name is that table's row type, and the server locks the table.
    if (searched.size() > 1 || found_.size() == found_before || !pg::is_table(found_.back().objects.front().objectId))
      look_up(NameKind::type, mention, searched);
    if (mention.use == Use::call) look_up(NameKind::function, mention, searched);
  }
}

void MentionedNames::look_up(NameKind kind, const core::Mention& mention, const std::vector<Oid>& schemas) {
  std::vector<ObjectAddress> objects = objects_named(kind, mention.name, schemas);
  if (!objects.empty()) found_.push_back({kind, &mention, std::move(objects)});
}

void MentionedNames::add_to(std::vector<core::FoundName>& names) const {
  for (const Found& found : found_) {
    const core::Mention& mention = *found.mention;
    if (!is_overloaded(found.kind) && (!mention.schema.empty() || path_length_ < 2)) continue;
    auto entry = std::ranges::find_if(names, [&](const core::FoundName& name) {
      return name.kind == found.kind && name.schema == mention.schema && name.name == mention.name;
    });
    if (entry == names.end())
      entry = names.insert(entry, {.kind = found.kind, .schema = mention.schema, .name = mention.name});
    for (const ObjectAddress& object : found.objects) core::add_all(entry->identities, {identity_of(object)});
  }
}

HiddenObjects::HiddenObjects(const std::vector<core::FoundName>& names) {
  for (const core::FoundName& name : names) {
    for (const ObjectAddress& rival : rivals_of(name)) {
      set_name(rival, "ddlrepl_hidden_" + std::to_string(rival.objectId));
      hidden_.emplace_back(rival, name.name);
    }
  }
}

void HiddenObjects::restore() {
  for (const auto& [object, name] : std::exchange(hidden_, {})) set_name(object, name);
}

}  // namespace ddlrepl::statements
