// The JSON form of the parts of an event that all formats have in common. Keys may be added, but never changed.
#pragma once

#include "core/event.hpp"
#include "core/json_fields.hpp"

namespace ddlrepl::core::json {

inline auto labels(As<Language>) {
  return std::array{"postgres", "qualified", "tsql_statement", "tsql_batch", "tsql_call"};
}
inline auto labels(As<Action>) {
  return std::array{to_string(Action::created), to_string(Action::changed), to_string(Action::dropped)};
}
inline auto labels(As<Join>) { return std::array{"unchanged", "follow", "copy"}; }
inline auto labels(As<Identity>) { return std::array{"unchanged", "full", "key", "chosen", "index"}; }

template <class V>
void fields(V& v, QualifiedName& name) {
  v.required("schema", name.schema);
  v.required("name", name.name);
}

template <class V>
void fields(V& v, Command& step) {
  v.required("sql", step.sql);
  v("language", step.language);
  v("arguments", step.arguments);
}

template <class V>
void fields(V& v, Part& part) {
  v.required("publications", part.publications);
  v.required("steps", part.steps);
}

template <class V>
void fields(V& v, Object& object) {
  v.required("action", object.action);
  v.required("type", object.type);
  v.required("identity", object.identity);
  v("schema", object.schema);
  v("table", object.table);
  v("name", object.name);
  v("shape", object.shape);
}

template <class V>
void fields(V& v, TableChange& table) {
  fields(v, table.name);
  v("join", table.join);
  v("covered_by", table.covered_by);
  v("published_by", table.published_by);
  v("entering", table.entering);
  v("leaving", table.leaving);
  v("definition", table.definition);
  v("ties", table.ties);
  v("was", table.was);
  v("resent", table.resent);
  v("identity", table.identity);
  v("identity_index", table.identity_index);
  v("identity_released", table.identity_released);
  v("rows_left", table.rows_left);
  v("cleared_columns", table.cleared_columns);
  v("columns", table.columns);
  v("column_lists", table.column_lists);
  v("changed_columns", table.changed_columns);
  v("may_compute", table.may_compute);
  v("row_count", table.row_count);
}

template <class V>
void fields(V& v, RowGroup& group) {
  v.required("number", group.number);
  v.required("rows", group.rows);
  v.required("inputs", group.inputs);
  v.required("values", group.values);
}

template <class V>
void fields(V& v, Checksum& checksum) {
  fields(v, checksum.table);
  v("inputs", checksum.inputs);
  v.required("computed", checksum.computed);
  v("groups", checksum.groups);
  v("publications", checksum.publications);
}

template <class V>
void fields(V& v, Sequence& sequence) {
  fields(v, sequence.name);
  v.required("publications", sequence.publications);
  v.required("last_value", sequence.last_value);
  v.required("is_called", sequence.is_called);
}

// The versions stand beside the other keys of their event, and not in an object of their own.
template <class V>
void fields(V& v, ExtensionVersions& extensions) {
  v("extensions", extensions.by_name);
  v("server_major", extensions.server_major);
}

// The keys that every kind of event may have.
template <class V>
void common_fields(V& v, Context& context, int format) {
  v.required("format", format);
  v.required("publications", context.publications);
  v.required("transaction_start", context.transaction_start);
  v("parts", context.parts);
  v("settings", context.settings);
  v("login", context.login);
  v("migration_mode", context.migration_mode);
}

}  // namespace ddlrepl::core::json
