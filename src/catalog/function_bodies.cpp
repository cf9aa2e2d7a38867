#include "catalog/function_bodies.hpp"

#include "catalog/dependents.hpp"
#include "pg/catalog_rows.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::catalog {
namespace {

// Empty for other languages.
std::string source_of(Oid function) {
  const std::optional<pg::CatalogRow> row = pg::cached_row(PROCOID, ObjectIdGetDatum(function));
  if (!row) return "";
  if (row->field(Anum_pg_proc_prosqlbody))
    return pg::text_of(PG(OidFunctionCall1(F_PG_GET_FUNCTION_SQLBODY, ObjectIdGetDatum(function))));
  const std::string language = pg::str(PG(get_language_name(row->form<Form_pg_proc>()->prolang, true)));
  return language == "sql" || language == "plpgsql" ? row->text(Anum_pg_proc_prosrc) : "";
}

// A name without a schema may be found in any.
void add_relations(const std::string& schema, const std::string& name, FunctionBody& body) {
  if (schema.empty())
    for (const pg::CatalogRow& row : pg::catalog_rows(NamespaceRelationId, {}))
      add_relations(NameStr(row.form<Form_pg_namespace>()->nspname), name, body);
  else if (const Oid relation = pg::find_relation({schema, name}); relation >= FirstNormalObjectId)
    body.relations.insert(relation);
}

// Names are as the server takes them. A string keeps its opening quote only.
core::Strings words_of(const std::string& source) {
  core::Strings words;
  for (const core::Token& token : pg::scan(source)) {
    std::string text(token.span.in(source));
    if (text.ends_with('\''))
      text = text.substr(0, text.size() - 1).substr(text.find('\''));
    else if (text.starts_with('"') || IS_HIGHBIT_SET(text[0]) || isalpha(text[0]) != 0 || text[0] == '_')
      text = pg::split_identifiers(text).at(0);
    words.push_back(std::move(text));
  }
  return words;
}

// Empty for any other word.
std::string string_in(const std::string& word) { return word.starts_with('\'') ? word.substr(1) : ""; }

FunctionBody read_body(Oid function) {
  FunctionBody body{function};
  const core::Strings words = words_of(source_of(function));
  const auto word = [&](std::size_t at) { return at < words.size() ? words[at] : ""; };
  for (std::size_t i = 0; i < words.size(); i++) {
    words[i].starts_with('\'') ? body.constants.insert(string_in(words[i])) : body.words.insert(words[i]);
    if (word(i + 1) == "(") body.calls.insert(words[i]);
    if (words[i] == "timezone" && word(i + 1) == "(") body.zones.insert(string_in(word(i + 2)));
    if (words[i] == "at" && word(i + 2) == "zone") body.zones.insert(string_in(word(i + 3)));
    const bool is_qualified = word(i + 2) == ".";
    const bool may_begin_table = core::contains({"from", "join", "only", "table"}, words[i]) ||
                                 (words[i] == "," && is_qualified && body.words.contains("from"));
    const std::size_t name = is_qualified ? i + 3 : i + 1;
    if (may_begin_table && word(name + 1) != "(") add_relations(is_qualified ? word(i + 1) : "", word(name), body);
  }
  return body;
}

}  // namespace

std::vector<FunctionBody> bodies_reached_by(Oid function) {
  std::vector<FunctionBody> bodies;
  std::set<Oid> seen;
  for (std::set<Oid> pending{function}; !pending.empty();) {
    const Oid next = pending.extract(pending.begin()).value();
    if (next < FirstNormalObjectId || !seen.insert(next).second) continue;
    for (const std::string& name : bodies.emplace_back(read_body(next)).calls) pending.merge(functions_named(name));
  }
  return bodies;
}

}  // namespace ddlrepl::catalog
