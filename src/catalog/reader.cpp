#include "catalog/reader.hpp"

#include "catalog/privileges.hpp"
#include "core/json_fields.hpp"
#include "pg/compat.hpp"
#include "pg/jsonb.hpp"
#include "pg/sql.hpp"

namespace ddlrepl::catalog {
namespace {

using core::Source;

std::string type_name(Oid type, int32 modifier) {
  constexpr bits16 kFlags = FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_ALLOW_INVALID;
  return OidIsValid(type) ? without_pg_catalog(PG(format_type_extended(type, modifier, kFlags))) : "";
}

struct TypedField {
  pg::Field field;
  Oid type;

  std::string text() const {
    if (field && type == BOOLOID) return DatumGetBool(*field) ? "true" : "false";
    if (field && type == CHAROID) return std::string(DatumGetChar(*field) == '\0' ? 0 : 1, DatumGetChar(*field));
    if (field && type == NAMEOID) return DatumGetCString(*field);
    return field ? pg::text_of(*field, type) : "";
  }
};

// Calls a strict function of pg_catalog.
std::string result_of(const std::string& name, const std::vector<Oid>& types, const std::vector<pg::Field>& arguments) {
  if (!arguments.front()) return "";
  const Oid function = pg::find_function({"pg_catalog", name}, types);
  return TypedField{pg::call(function, arguments), PG(get_func_rettype(function))}.text();
}

bool reads_columns(Datum tree) { return pg::text_of(tree).find("{VAR ") != std::string::npos; }

// Several properties of one object often look at the same rows, which are then read once.
using RelatedRows = std::map<std::pair<Oid, pg::ColumnValues>, std::vector<pg::CatalogRow>>;

// Follows a source's directions from one row.
struct Cursor {
  const pg::CatalogRow& row;
  RelatedRows& related;
  Reader& reader;
  TypedField element{};

  TypedField at(const std::string& column) const {
    if (column == core::kElement) return element;
    if (column == "tableoid") return {ObjectIdGetDatum(row.catalog().oid), OIDOID};
    const AttrNumber place = row.catalog().numbers.at(column);
    return {row.field(place), row.catalog().type_of(place)};
  }

  // A number stands for itself.
  Oid number(const std::string& column, Oid otherwise = 0) const {
    if (column.empty()) return otherwise;
    return isdigit(column[0]) != 0 ? pg::to_oid(column) : DatumGetObjectId(at(column).field.value_or(0));
  }

  const std::vector<pg::CatalogRow>& rows_for(const Source& source) const;
  std::string list(const Source& source) const;
  std::string text(const Source& source) const;
};

const std::vector<pg::CatalogRow>& Cursor::rows_for(const Source& source) const {
  const pg::Catalog& catalog = pg::Catalog::named(source.text);
  pg::ColumnValues keys;
  for (const auto& [there, here] : source.keys) keys.emplace_back(catalog.numbers.at(there), number(here));
  const auto [entry, is_new] = related.try_emplace({catalog.oid, keys});
  if (!is_new) return entry->second;
  const bool is_column = catalog.oid == AttributeRelationId;
  if (is_column && keys.size() == 1) return entry->second = pg::column_rows(keys[0].second);
  if (!is_column && source.keys[0].first != "oid") return entry->second = pg::catalog_rows(catalog.oid, keys);
  // The server has a cache for these.
  if (const auto found = pg::row_of({is_column ? RelationRelationId : catalog.oid, keys[0].second,
                                     is_column ? static_cast<int32>(keys[1].second) : 0}))
    entry->second.push_back(*found);
  return entry->second;
}

std::string Cursor::list(const Source& source) const {
  std::set<std::pair<double, std::string>> entries;
  if (source.form == Source::Form::rows) {
    for (const pg::CatalogRow& other : rows_for(source)) {
      const Cursor there{other, related, reader};
      const TypedField order = source.order.empty() ? TypedField{0, INT4OID} : there.at(source.order);
      entries.emplace(order.type == FLOAT4OID ? DatumGetFloat4(*order.field) : DatumGetInt32(*order.field) * 1.0,
                      there.text(source.parts[0]));
    }
  } else if (const pg::Field stored = at(source.column).field) {
    const pg::Array array = pg::read_array(*stored);
    for (const pg::Field& value : array.elements)
      entries.emplace(source.order.empty() ? 0 : entries.size(),
                      Cursor{row, related, reader, {value, array.element_type}}.text(source.parts[0]));
  }
  core::Strings texts;
  for (const auto& entry : entries) texts.push_back(entry.second);
  return core::join(texts, source.separator);
}

std::string Cursor::text(const Source& source) const {
  using Form = Source::Form;
  switch (source.form) {
    case Form::constant:
      return source.text;
    case Form::column:
      return at(source.column).text();
    case Form::identity: {
      if (!OidIsValid(number(source.column))) return "";
      const ObjectAddress object{pg::Catalog::named(source.text).oid, number(source.column),
                                 static_cast<int32>(number(source.second))};
      return pg::str(PG(getObjectIdentity(&object, true)));
    }
    case Form::type:
      return type_name(number(source.column), static_cast<int32>(number(source.second, -1)));
    case Form::role: {
      const Oid role = number(source.column);
      return pg::str(PG(GetUserNameFromId(role, true)));
    }
    case Form::expression:
      if (!at(source.column).field) return "";
      reader.prepare_to_print();
      // The server prepares the names of all the table's columns for each expression, though most defaults use none.
      return result_of(
          "pg_get_expr", {PG_NODE_TREEOID, OIDOID},
          {at(source.column).field,
           ObjectIdGetDatum(reads_columns(*at(source.column).field) ? number(source.second) : InvalidOid)});
    case Form::function:
      return result_of(source.text, {at(source.column).type}, {at(source.column).field});
    case Form::quoted:
      return pg::identifier(text(source.parts[0]));
    case Form::pattern: {
      std::string filled = source.text;
      for (std::size_t i = source.parts.size(), end = filled.size(); i-- > 0;)
        filled.replace(end = source.text.rfind("%s", end - 1), 2, text(source.parts[i]));
      return filled;
    }
    case Form::choice:
      return text(source.parts[std::ranges::find(source.cases, at(source.column).text()) - source.cases.begin()]);
    case Form::unless: {
      const std::string value = text(source.parts[0]);
      return value.empty() || value == text(source.parts[1]) ? "" : value;
    }
    default:
      return list(source);
  }
}

}  // namespace

std::string without_pg_catalog(const std::string& name) {
  return name.substr(name.starts_with("pg_catalog.") ? name.find('.') + 1 : 0);
}

const core::ObjectKind* kind_of(const pg::CatalogRow& row) {
  static const auto kKinds = [] {
    std::multimap<Oid, core::ObjectKind> kinds;
    for (core::ObjectKind& kind : core::object_kinds(pg::compat::kMajor)) {
      const Oid catalog = PG(get_relname_relid(kind.catalog.c_str(), PG_CATALOG_NAMESPACE));
      kinds.emplace(catalog, std::move(kind));
    }
    return kinds;
  }();
  for (auto [entry, end] = kKinds.equal_range(row.catalog().oid); entry != end; ++entry)
    if (const std::string& relkinds = entry->second.relkinds;
        relkinds.empty() || relkinds.find(row.form<Form_pg_class>()->relkind) != std::string::npos)
      return &entry->second;
  return nullptr;
}

Reader::Reader(core::Use use) : use_(use), plain_names_(quote_all_identifiers, false) {
  if (use != core::kForOutcome) prepare_to_print();
}

void Reader::prepare_to_print() {
  if (std::exchange(is_prepared_, true)) return;
  if (use_ == core::kForDefinition) return void(own_settings_.emplace());
  settings_.force("search_path", "pg_catalog");
  for (const core::Setting& known : core::kSettings)
    if (known.affects_output && strcmp(pg::setting(known), known.implied) != 0)
      settings_.force(known.name, known.implied);
}

core::Properties Reader::properties(const pg::CatalogRow& row, bool with_sql) {
  core::Properties properties;
  const core::ObjectKind* kind = kind_of(row);
  if (kind == nullptr) return properties;
  RelatedRows related;
  for (const core::Property& property : kind->properties)
    if ((property.uses & use_) != 0 && (with_sql || !property.source.prints_sql()))
      property.add_to(properties, Cursor{row, related, *this}.text(property.source), use_);
  return properties;
}

NamedObject Reader::object(const ObjectAddress& address) {
  NamedObject object;
  const std::optional<pg::CatalogRow> row = pg::row_of(address);
  if (!row || kind_of(*row) == nullptr) return object;
  object.name = {.identity = pg::str(PG(getObjectIdentity(&address, true))),
                 .type = address.objectSubId != 0 ? "column" : PG(getObjectTypeDescription(&address, true))};
  object.properties = properties(*row, true);
  object.set_grants(grants_on(*row));
  return object;
}

// The extension declares no SQL function for this. A test does, to compare this reader with that of the command.
SQL_FUNCTION(ddlrepl_read_object) {
  const NamedObject object = Reader(core::kForAll).object({PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT32(2)});
  return pg::to_jsonb(core::json::write(object.properties));
}

}  // namespace ddlrepl::catalog
