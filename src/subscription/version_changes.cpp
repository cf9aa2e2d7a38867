#include "subscription/version_changes.hpp"

#include "catalog/function_bodies.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "subscription/generated_columns.hpp"

extern "C" {
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "nodes/nodeFuncs.h"
}

namespace ddlrepl::subscription {
namespace {

constexpr int kFirstWithMoreDigitsInPower = 16;
constexpr int kFirstWithNewStemmers = 18;

// These come from the history of the Snowball project, between the editions that PostgreSQL 17 and 18 have.
constexpr const char* kChangedStemmers[] = {"dutch",   "english",  "french",  "german",  "greek",
                                            "italian", "romanian", "swedish", "turkish", "yiddish"};

// What an expression uses, by itself and in the bodies of users' functions.
struct Uses {
  bool numeric_power = false;
  bool any_dictionary = false;  // of text search, since the row chooses it or its configuration
  std::set<Oid> configurations{};
  std::set<Oid> dictionaries{};
};

// The objects whose names are among the body's strings.
std::set<Oid> named_in(const catalog::FunctionBody& body, Oid catalog, const char* name_column) {
  std::set<Oid> objects;
  for (const pg::CatalogRow& row : pg::catalog_rows(catalog, {})) {
    const std::string name = NameStr(*DatumGetName(row.field(name_column).value()));
    const auto is_name = [&](const std::string& text) { return text == name || text.ends_with('.' + name); };
    if (std::ranges::any_of(body.constants, is_name)) objects.insert(DatumGetObjectId(row.field("oid").value()));
  }
  return objects;
}

void add_body(const catalog::FunctionBody& body, bool may_have_numeric, Uses& uses) {
  const auto has = [&](const char* word) { return body.words.contains(word); };
  uses.numeric_power |= (may_have_numeric || has("numeric")) && (has("^") || has("pow") || has("power"));
  const auto add_named = [&](Oid catalog, const char* name_column, std::set<Oid>& objects) {
    const std::set<Oid> named = named_in(body, catalog, name_column);
    objects.insert(named.begin(), named.end());
    uses.any_dictionary |= named.empty();
  };
  const auto uses_configuration = [](const std::string& name) {
    return name.find("to_ts") != std::string::npos || name == "ts_headline" || name == "ts_debug";
  };
  if (std::ranges::any_of(body.calls, uses_configuration))
    add_named(TSConfigRelationId, "cfgname", uses.configurations);
  if (body.calls.contains("ts_lexize")) add_named(TSDictionaryRelationId, "dictname", uses.dictionaries);
}

Uses uses_of(Node* expression) {
  Uses uses;
  const std::vector<Node*> nodes = nodes_within(expression);
  const bool has_numeric = std::ranges::any_of(
      nodes, [](Node* node) { return (IsA(node, Var) || IsA(node, FuncExpr)) && PG(exprType(node)) == NUMERICOID; });
  for (Node* node : nodes) {
    if (const auto* constant = AS(Const, node); constant != nullptr && !constant->constisnull) {
      if (constant->consttype == REGCONFIGOID) uses.configurations.insert(constant->constvalue);
      if (constant->consttype == REGDICTIONARYOID) uses.dictionaries.insert(constant->constvalue);
    }
    const Oid type = IsA(node, Var) || IsA(node, FuncExpr) ? PG(exprType(node)) : InvalidOid;
    uses.any_dictionary |= type == REGCONFIGOID || type == REGDICTIONARYOID;
    for (Oid function : functions_called_by(node)) {
      uses.numeric_power |=
          function == F_NUMERIC_POWER || function == F_POWER_NUMERIC_NUMERIC || function == F_POW_NUMERIC_NUMERIC;
      for (const catalog::FunctionBody& body : catalog::bodies_reached_by(function)) add_body(body, has_numeric, uses);
    }
  }
  return uses;
}

// The language, or nothing.
std::string changed_stemmer_in(Uses uses) {
  if (uses.any_dictionary) return kChangedStemmers[0];
  for (Oid configuration : uses.configurations)
    for (const pg::CatalogRow& row :
         pg::catalog_rows(TSConfigMapRelationId, {{Anum_pg_ts_config_map_mapcfg, configuration}}))
      uses.dictionaries.insert(row.form<Form_pg_ts_config_map>()->mapdict);
  for (Oid dictionary : uses.dictionaries) {
    const std::string options =
        pg::cached_row(TSDICTOID, ObjectIdGetDatum(dictionary)).value().text(Anum_pg_ts_dict_dictinitoption);
    for (const char* language : kChangedStemmers)
      if (strcasestr(options.c_str(), (std::string("language = '") + language).c_str()) != nullptr) return language;
  }
  return "";
}

}  // namespace

std::string change_between_versions(Node* expression, const OtherMajor& other_major) {
  const auto lies_between = [&](int first) { return (other_major() < first) != (pg::compat::kMajor < first); };
  const auto since = [](int first) { return "from PostgreSQL " + std::to_string(first) + " on"; };
  const Uses uses = uses_of(expression);
  if (uses.numeric_power && lies_between(kFirstWithMoreDigitsInPower))
    return "a power of a numeric has other digits " + since(kFirstWithMoreDigitsInPower);
  if (const std::string language = changed_stemmer_in(uses); !language.empty() && lies_between(kFirstWithNewStemmers))
    return "the stemmer " + pg::quoted(language) + " gives some words other stems " + since(kFirstWithNewStemmers);
  return "";
}

}  // namespace ddlrepl::subscription
