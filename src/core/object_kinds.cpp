// Events hold the names and values of the properties that are read for the outcome. A subscriber compares them with
// its own, so a change to one of those needs a new format of events.
#include "core/object_kinds.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

using Form = Source::Form;
using Keys = decltype(Source::keys);

Source constant(const std::string& text) { return {.text = text}; }
Source plain(const std::string& column) { return {Form::column, column}; }
Source type_in(const std::string& column, const char* modifier = "") { return {Form::type, column, modifier}; }
Source sql_in(const char* column, const char* relation = "") { return {Form::expression, column, relation}; }
Source called(const char* function, const char* column = "oid") { return {Form::function, column, "", function}; }
Source object_in(const char* column, const char* catalog) { return {Form::identity, column, "", catalog}; }
Source quoted_name(const Source& name) { return {.form = Form::quoted, .parts = {name}}; }
Source unless(const Source& value, const Source& usual) { return {.form = Form::unless, .parts = {value, usual}}; }
Source pattern(const char* text, const std::vector<Source>& parts) { return {Form::pattern, "", "", text, parts}; }

// Reads "column", "column > pg_type" or "column > catalog". The last two give the name of what the column refers to.
Source parse_source(const std::string& text) {
  const std::size_t arrow = text.find(" > ");
  if (arrow == std::string::npos) return plain(text);
  const std::string column = text.substr(0, arrow);
  return text.ends_with("pg_type") ? type_in(column) : Source{Form::identity, column, "", text.substr(arrow + 3)};
}

// Each source in the list, after the name of its column.
Source labelled(const std::string& list) {
  Source all = pattern("", {});
  for (const std::string& text : split(list, ", ")) {
    all.parts.push_back(parse_source(text));
    all.text += (all.text.empty() ? "" : ", ") + all.parts.back().column + "=%s";
  }
  return all;
}

Source if_is(const char* column, const char* value, const Source& then, const Source& otherwise = {}) {
  return {.form = Form::choice, .column = column, .parts = {then, otherwise}, .cases = {value}};
}

Source word_if(const char* column, const char* word) { return if_is(column, "true", constant(word)); }

// The source if the column holds one of the letters.
Source when(const char* column, std::string_view letters, const Source& source) {
  Source choice{.form = Form::choice, .column = column, .parts = std::vector(letters.size(), source)};
  for (char letter : letters) choice.cases.emplace_back(1, letter);
  choice.parts.emplace_back();
  return choice;
}

// A word for each of the letters.
Source words(const char* column, std::string_view letters, const std::string& list) {
  Source choice = when(column, letters, {});
  std::ranges::transform(split(list, ", "), choice.parts.begin(), constant);
  return choice;
}

Source rows(const char* catalog, const Keys& keys, const Source& value, const char* order = "",
            const char* gap = ", ") {
  return {Form::rows, "", "", catalog, {value}, {}, keys, order, gap};
}

Source through(const char* column, const char* catalog, const Source& value) {
  return if_is(column, "0", {}, rows(catalog, {{"oid", column}}, value));
}

Source elements(const char* array, const Source& value, const char* order = "") {
  return {.form = Form::elements, .column = array, .parts = {value}, .order = order};
}

Source column_names(const char* numbers, const char* table) {
  const Source name = rows("pg_attribute", {{"attrelid", table}, {"attnum", kElement}}, plain("attname"));
  return elements(numbers, if_is(kElement, "0", constant("(expression)"), name), kPosition);
}

Source column_order(const char* table) {
  return rows("pg_attribute", {{"attrelid", table}}, quoted_name(plain("attname")), "attnum", "\n");
}

// Empty for the collation that the type has by itself.
Source own_collation(const char* column, const char* type) {
  return unless(object_in(column, "pg_collation"), through(type, "pg_type", object_in("typcollation", "pg_collation")));
}

Source tablespace() { return through("reltablespace", "pg_tablespace", plain("spcname")); }

// Completes a kind. `simple` lists properties as "name: source", for parse_source. Most kinds also have an owner and a
// comment. An extension's comment comes with its version.
ObjectKind with(ObjectKind kind, const std::string& simple, std::vector<Property> more = {}) {
  for (const std::string& text : split(simple, ", "))
    more.push_back({text.substr(0, text.find(':')), parse_source(text.substr(text.find(':') + 2))});
  if (!kind.owner.empty() && kind.catalog != "pg_default_acl")
    more.push_back({"owner", {Form::role, kind.owner}, kForAll});
  const Keys of_object{{"objoid", "oid"}, {"classoid", "tableoid"}, {"objsubid", "0"}};
  const Keys of_column{{"objoid", "attrelid"}, {"classoid", "1259"}, {"objsubid", "attnum"}};  // 1259 is pg_class.
  more.push_back({"comment", rows("pg_description", kind.catalog == "pg_attribute" ? of_column : of_object,
                                  plain("description"))});
  more.back().needs_same_major = kind.catalog == "pg_extension";
  kind.properties = std::move(more);
  return kind;
}

ObjectKind relation_kind() {
  const auto foreign = [](const Source& value) { return rows("pg_foreign_table", {{"ftrelid", "oid"}}, value); };
  const Keys detaching{{"inhrelid", "oid"}, {"inhdetachpending", "1"}};
  return with({"pg_class", "relowner", "relacl", 'r', "oid", "rpvmfc"},
              "forced row security: relforcerowsecurity, options: reloptions, access method: relam > pg_am, of type: "
              "reloftype > pg_type, populated: relispopulated",
              {{"name", plain("relname"), kForDefinition},
               {"persistence", words("relpersistence", "u", "unlogged"), kForAll},
               {"row security", word_if("relrowsecurity", "enabled"), kForAll},
               {"TOAST options", through("reltoastrelid", "pg_class", plain("reloptions"))},
               {"tablespace", tablespace()},
               {"replica identity", words("relreplident", "dfin", "default, full, index, nothing")},
               {"partition key", when("relkind", "p", called("pg_get_partkeydef"))},
               {"partition bound", sql_in("relpartbound"), kForAll},
               {"parents", rows("pg_inherits", {{"inhrelid", "oid"}}, object_in("inhparent", "pg_class"), "inhseqno"),
                kForDiff},
               {"detach", rows("pg_inherits", detaching, constant("pending")), kForDiff},
               {property::kColumnOrder, column_order("oid"), kForDiff},
               {"query", when("relkind", "vm", called("pg_get_viewdef")), kForDiff},
               {"server", when("relkind", "f", foreign(object_in("ftserver", "pg_foreign_server")))},
               {"foreign options", when("relkind", "f", foreign(plain("ftoptions")))}});
}

ObjectKind column_kind() {
  const auto storage = [](const char* column) { return words(column, "pemx", "PLAIN, EXTERNAL, MAIN, EXTENDED"); };
  const Source value = rows("pg_attrdef", {{"adrelid", "attrelid"}, {"adnum", "attnum"}}, sql_in("adbin", "adrelid"));
  return with({.catalog = "pg_attribute", .acl = "attacl"}, "options: attoptions, foreign options: attfdwoptions",
              {{"name", plain("attname"), kForDefinition},
               {"type", type_in("atttypid", "atttypmod"), kForAll},
               {"collation", own_collation("attcollation", "atttypid"), kForAll},
               {"not null", word_if("attnotnull", "NOT NULL"), kForAll, property::kNullability},
               {"generated", words("attgenerated", "sv", "stored, virtual"), kForAll, "generation"},
               {property::kIdentity, words("attidentity", "ad", "always, by default"), kForAll},
               {property::kDefault, if_is("atthasdef", "true", value), kForAll},
               {"storage", unless(storage("attstorage"), through("atttypid", "pg_type", storage("typstorage")))},
               {"compression", words("attcompression", "pl", "pglz, lz4")},
               {"statistics", unless(plain("attstattarget"), constant("-1"))}});
}

ObjectKind sequence_kind() {
  const auto sequence = [](const Source& value) { return rows("pg_sequence", {{"seqrelid", "oid"}}, value); };
  const Keys tie{{"classid", "tableoid"}, {"objid", "oid"}, {"refclassid", "tableoid"}};
  return with({"pg_class", "relowner", "relacl", 's', "", "S"}, "",
              {{"type", sequence(type_in("seqtypid")), kForAll},
               {"start", sequence(plain("seqstart")), kForAll},
               {"increment", sequence(plain("seqincrement")), kForAll},
               {"minimum", sequence(plain("seqmin")), kForAll},
               {"maximum", sequence(plain("seqmax")), kForAll},
               {"cycle", sequence(word_if("seqcycle", "yes")), kForAll},
               {"cache", sequence(plain("seqcache"))},
               {.name = "persistence", .source = words("relpersistence", "u", "unlogged"), .needs_same_major = true},
               {"owned by", rows("pg_depend", tie, {Form::identity, "refobjid", "refobjsubid", "pg_class"})},
               {"of identity", rows("pg_depend", tie, words("deptype", "i", "true")), kForDefinition}});
}

// An index has no owner but that of its table.
ObjectKind index_kind() {
  const auto index = [](const Source& value) { return rows("pg_index", {{"indexrelid", "oid"}}, value); };
  return with({.catalog = "pg_class", .relkinds = "iI"}, "options: reloptions",
              {{"name", plain("relname"), kForDefinition},
               {"definition", called("pg_get_indexdef")},
               {"columns", index(column_names("indkey", "indrelid")), kForOutcome},
               {"uniqueness", index(word_if("indisunique", "unique")), kForOutcome},
               {"expression", index(sql_in("indexprs", "indrelid")), kForOutcome},
               {"predicate", index(sql_in("indpred", "indrelid")), kForOutcome},
               {"valid", index(plain("indisvalid"))},
               {"clustered", index(plain("indisclustered"))},
               {"identity", index(plain("indisreplident"))},
               {"tablespace", tablespace()}});
}

ObjectKind constraint_kind() {
  const auto of_key = [](const Source& value) { return when("contype", "pux", value); };
  const Keys index{{"indexrelid", "conindid"}};
  const Source key = pattern("%s (%s)", {object_in("confrelid", "pg_class"), column_names("confkey", "confrelid")});
  return with({.catalog = "pg_constraint", .table = "conrelid"}, "",
              {{"name", plain("conname"), kForDefinition},
               {"kind", plain("contype"), kForDefinition},
               {"parent", object_in("conparentid", "pg_constraint"), kForDefinition},
               {"index", of_key(object_in("conindid", "pg_class")), kForDefinition},
               {"definition", called("pg_get_constraintdef")},
               {"expression", sql_in("conbin", "conrelid"), kForOutcome},
               {"columns", when("contype", "fn", column_names("conkey", "conrelid")), kForOutcome | kForDefinition},
               {"referenced key", when("contype", "f", key), kForOutcome},
               {"clustered", of_key(rows("pg_index", index, plain("indisclustered"))), kForDiff},
               {"identity", of_key(rows("pg_index", index, plain("indisreplident"))), kForDiff},
               {"options", of_key(through("conindid", "pg_class", plain("reloptions"))), kForDiff},
               {"tablespace", of_key(through("conindid", "pg_class", tablespace())), kForDiff}});
}

ObjectKind routine_kind() {
  const Source steps = labelled(
      "aggkind, aggnumdirectargs, aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn, aggmtransfn, "
      "aggminvtransfn, aggmfinalfn, aggfinalextra, aggmfinalextra, aggfinalmodify, aggmfinalmodify, aggtransspace, "
      "aggmtransspace, aggsortop > pg_operator, aggtranstype > pg_type, aggmtranstype > pg_type");
  const Source aggregate = pattern("%s, agginitval=%s, aggminitval=%s", {steps, called("quote_literal", "agginitval"),
                                                                         called("quote_literal", "aggminitval")});
  const Source result_type = pattern("%s%s", {word_if("proretset", "SETOF "), type_in("prorettype")});
  return with(
      {"pg_proc", "proowner", "proacl", 'f'},
      "language: prolang > pg_language, source: prosrc, library: probin, volatility: provolatile, parallel: "
      "proparallel, strict: proisstrict, leakproof: proleakproof, cost: procost, rows: prorows, support: prosupport",
      {{"arguments", called("pg_get_function_arguments")},
       {"result", called("pg_get_function_result")},
       {"result type", result_type, kForOutcome, "result"},
       {"security definer", word_if("prosecdef", "definer"), kForAll, "security"},
       {.name = "setting", .source = plain("proconfig"), .uses = kForAll, .is_one_for_each = true},
       {"definition", called("pg_get_function_sqlbody")},
       {"aggregate", when("prokind", "a", rows("pg_aggregate", {{"aggfnoid", "oid"}}, aggregate))}});
}

ObjectKind type_kind() {
  const Source labels = rows("pg_enum", {{"enumtypid", "oid"}}, plain("enumlabel"), "enumsortorder", "\n");
  const Source range = labelled(
      "rngsubtype > pg_type, rngmultitypid > pg_type, rngcollation > pg_collation, rngsubopc > pg_opclass, "
      "rngcanonical, rngsubdiff");
  const Source representation = labelled(
      "typinput, typoutput, typreceive, typsend, typmodin, typmodout, typanalyze, typsubscript, typlen, typalign, "
      "typstorage, typcategory, typdelim, typcollation > pg_collation, typdefault");
  return with({"pg_type", "typowner", "typacl", 'T', "typrelid"}, "kind: typtype",
              {{property::kLabels, when("typtype", "e", labels), kForAll},
               {"base type", type_in("typbasetype", "typtypmod"), kForAll},
               {"collation", when("typtype", "d", own_collation("typcollation", "typbasetype")), kForAll},
               {"not null", word_if("typnotnull", "NOT NULL"), kForAll, property::kNullability},
               {property::kDefault, sql_in("typdefaultbin"), kForAll},
               {property::kColumnOrder, column_order("typrelid")},
               {"range", rows("pg_range", {{"rngtypid", "oid"}}, range)},
               {"representation", when("typtype", "b", representation)}});
}

std::vector<ObjectKind> other_kinds(int major) {
  const Source policy_role = if_is(kElement, "0", constant("PUBLIC"), quoted_name({Form::role, kElement}));
  const Source mapping = labelled("maptokentype, mapseqno, mapdict > pg_ts_dict");
  const char* locale = major >= 17 ? "colllocale" : major >= 15 ? "colliculocale" : "collcollate";
  return {
      with({.catalog = "pg_trigger", .table = "tgrelid"}, "enabled: tgenabled",
           {{"name", plain("tgname"), kForDefinition},
            {"implied", if_is("tgparentid", "0", plain("tgisinternal"), constant("true")), kForDefinition},
            {"definition", called("pg_get_triggerdef")}}),
      with({.catalog = "pg_rewrite", .table = "ev_class"}, "enabled: ev_enabled",
           {{"name", plain("rulename"), kForDefinition}, {"definition", called("pg_get_ruledef")}}),
      with({.catalog = "pg_policy", .table = "polrelid"}, "permissive: polpermissive",
           {{"command", words("polcmd", "rawd*", "SELECT, INSERT, UPDATE, DELETE, ALL")},
            {"roles", elements("polroles", policy_role)},
            {"using", sql_in("polqual", "polrelid")},
            {"with check", sql_in("polwithcheck", "polrelid")}}),
      with({.catalog = "pg_statistic_ext", .owner = "stxowner", .table = "stxrelid"}, "",
           {{"definition", called("pg_get_statisticsobjdef")},
            {"target", unless(plain("stxstattarget"), constant("-1"))}}),
      with({"pg_operator", "oprowner"},
           "function: oprcode > pg_proc, commutator: oprcom > pg_operator, negator: oprnegate > pg_operator, restrict: "
           "oprrest, join: oprjoin, hashes: oprcanhash, merges: oprcanmerge"),
      with({"pg_opclass", "opcowner"},
           "type: opcintype > pg_type, is default: opcdefault, storage: opckeytype > pg_type, family: opcfamily > "
           "pg_opfamily"),
      with({"pg_opfamily", "opfowner"}, "",
           {{"operators", rows("pg_amop", {{"amopfamily", "oid"}}, labelled("amopstrategy, amopopr > pg_operator"))},
            {"functions", rows("pg_amproc", {{"amprocfamily", "oid"}}, labelled("amprocnum, amproc > pg_proc"))}}),
      with({"pg_cast"}, "function: castfunc > pg_proc, context: castcontext, method: castmethod"),
      with({"pg_transform"}, "from SQL: trffromsql, to SQL: trftosql"),
      with({"pg_language", "lanowner", "lanacl", 'l'},
           "trusted: lanpltrusted, handler: lanplcallfoid > pg_proc, inline: laninline > pg_proc, validator: "
           "lanvalidator > pg_proc"),
      with({"pg_namespace", "nspowner", "nspacl", 'n'}, ""),
      with({"pg_extension", "extowner"}, "schema: extnamespace > pg_namespace",
           {{.name = "version", .source = plain("extversion"), .needs_same_major = true}}),
      with({"pg_collation", "collowner"}, "provider: collprovider, deterministic: collisdeterministic",
           {{"locale", if_is("collprovider", "c", plain("collcollate"), plain(locale))},
            {"ctype", when("collprovider", "c", plain("collctype"))},
            {"rules", major >= 16 ? plain("collicurules") : Source()}}),
      with({"pg_conversion", "conowner"}, "function: conproc, is default: condefault",
           {{"from", called("pg_encoding_to_char", "conforencoding")},
            {"to", called("pg_encoding_to_char", "contoencoding")}}),
      with({"pg_ts_config", "cfgowner"}, "parser: cfgparser > pg_ts_parser",
           {{"mapping", rows("pg_ts_config_map", {{"mapcfg", "oid"}}, mapping, "maptokentype", "\n")}}),
      with({"pg_ts_dict", "dictowner"}, "parameters: dictinitoption, template: dicttemplate > pg_ts_template"),
      with({"pg_ts_parser"}, "", {{"functions", labelled("prsstart, prstoken, prsend, prsheadline, prslextype")}}),
      with({"pg_ts_template"}, "", {{"functions", labelled("tmplinit, tmpllexize")}}),
      with({"pg_foreign_data_wrapper", "fdwowner", "fdwacl", 'F'},
           "options: fdwoptions, handler: fdwhandler > pg_proc, validator: fdwvalidator > pg_proc"),
      with({"pg_foreign_server", "srvowner", "srvacl", 'S'},
           "options: srvoptions, type: srvtype, version: srvversion, wrapper: srvfdw > pg_foreign_data_wrapper"),
      with({"pg_event_trigger", "evtowner"}, "event: evtevent, function: evtfoid > pg_proc, enabled: evtenabled",
           {{"tags", elements("evttags", plain(kElement))}}),
      with({"pg_am"}, "handler: amhandler, type: amtype"),
      with({"pg_default_acl", "defaclrole", "defaclacl"}, ""),
  };
}

}  // namespace

bool Source::prints_sql() const {
  return form == Form::expression || form == Form::function || std::ranges::any_of(parts, &Source::prints_sql);
}

void Property::add_to(Properties& properties, std::string value, Use use) const {
  if (is_one_for_each)
    for (const auto& [key, one] : options_in(value)) properties[name + ' ' + key] = one;
  else if (!value.empty())
    properties[use == kForOutcome ? name_in_events : name] = std::move(value);
}

std::vector<ObjectKind> object_kinds(int major) {
  std::vector<ObjectKind> kinds = other_kinds(major);
  kinds.insert(kinds.end(), {relation_kind(), column_kind(), sequence_kind(), index_kind(), constraint_kind(),
                             routine_kind(), type_kind()});
  return kinds;
}

}  // namespace ddlrepl::core
