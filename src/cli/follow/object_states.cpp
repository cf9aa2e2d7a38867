#include "cli/follow/object_states.hpp"

#include <algorithm>
#include <set>

#include "cli/follow/sql_words.hpp"
#include "cli/diff/reader.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

constexpr const char* kDependencies = "dependencies";

// What an object's names have resolved to, as src/catalog/changes.cpp finds it on the publisher. $3 are the tables that
// the objects belong to.
constexpr const char* kUsedObjects = R"(
  SELECT a.classid, a.objid, refclassid IN ('pg_type'::regclass, 'pg_collation'::regclass),
         CASE refclassid WHEN 'pg_class'::regclass THEN 'relation' ELSE i.type END, i.identity,
         (SELECT format('function %s.%I', pronamespace::regnamespace, proname) FROM pg_proc p
          WHERE (p.tableoid, p.oid) = (refclassid, refobjid)
            AND EXISTS (SELECT FROM pg_depend e WHERE (e.classid, e.objid, e.deptype) = (p.tableoid, p.oid, 'e')))
  FROM unnest($1::oid[], $2::oid[], $3::text[]) a (classid, objid, whole), LATERAL (
    SELECT DISTINCT refclassid, refobjid FROM pg_depend d
    WHERE (d.classid, d.objid, objsubid, deptype) = (a.classid, a.objid, 0, 'n') AND refobjid >= 16384
      AND refclassid <> ALL ('{pg_namespace, pg_constraint, pg_extension, pg_language}'::regclass[])) used,
    pg_identify_object(refclassid, refobjid, 0) i
  WHERE a.classid <> 'pg_constraint'::regclass
    AND NOT (refclassid = 'pg_class'::regclass AND refobjid IS NOT DISTINCT FROM to_regclass(nullif(whole, ''))))";

// Four fields for each way in which the privileges differ from those that PostgreSQL gives a new object.
std::string privileges_sql(const core::ObjectKind& kind) {
  if (kind.acl.empty()) return "'{}'";
  const std::string owner =
      kind.owner.empty() ? "(SELECT relowner FROM pg_class WHERE oid = o.attrelid)" : "o." + kind.owner;
  const auto name = [&](const std::string& role) {
    return "CASE " + role + " WHEN " + owner + " THEN '' WHEN 0 THEN 'public' ELSE pg_get_userbyid(" + role +
           ")::text END";
  };
  const std::string built_in =
      kind.acl_type == '\0' ? "NULL::aclitem[]" : "acldefault('" + std::string(1, kind.acl_type) + "', " + owner + ')';
  return "CASE WHEN o." + kind.acl + " IS NOT NULL THEN ARRAY(SELECT unnest(ARRAY[privilege_type, " + name("grantee") +
         ", " + name("grantor") + ", concat(held.is_grantable)]) FROM aclexplode(nullif(o." + kind.acl +
         ", '{}')) held FULL JOIN aclexplode(" + built_in +
         ") usual USING (grantor, grantee, privilege_type) WHERE held.is_grantable IS NOT FALSE OR usual.is_grantable "
         "IS "
         "NULL) END";
}

// Reads the objects of one kind.
class KindReader {
 public:
  KindReader(Session& session, core::ObjectKind kind) : kind_(std::move(kind)) {
    const bool of_columns = kind_.catalog == "pg_attribute";
    const diff::Reading reading{.other_major = session.major(), .use = core::kForOutcome, .is_pretty = false};
    std::erase_if(kind_.properties, [](const core::Property& one) { return (one.uses & core::kForOutcome) == 0; });
    query_ = std::string("SELECT ") + (of_columns ? "attrelid, attname, " : "o.oid, NULL, ") + privileges_sql(kind_);
    for (const core::Property& property : kind_.properties)
      query_ += ", " + diff::sql_for(property.source, session.direct(), reading);
    query_ += " FROM " + kind_.catalog + " o WHERE " +
              (of_columns ? "attnum > 0 AND NOT attisdropped AND attrelid" : "o.oid") + " = ANY ($1::oid[])";
  }

  bool reads(const PresentObject& object) const {
    if (kind_.catalog == "pg_attribute") return !object.state.columns.empty();
    return kind_.catalog == object.local.catalog &&
           (kind_.relkinds.empty() || kind_.relkinds.find(object.local.relkind) != std::string::npos);
  }

  void read(Session& session, const std::map<std::string, PresentObject*>& by_oid) const {
    Strings oids;
    for (const auto& entry : by_oid) oids.push_back(entry.first);
    const bool of_columns = kind_.catalog == "pg_attribute";
    std::map<std::string, std::map<std::string, core::State>> columns;
    for (const ResultRow& row : session.ask(query_, {array_of(oids)})) {
      core::ObjectOutcome& object = by_oid.at(row[0])->state;
      if (!of_columns) object.state = state_in(row);
      if (of_columns && object.columns.contains(row[1])) columns[row[0]][row[1]] = state_in(row);
    }
    if (of_columns)
      for (const auto& [oid, object] : by_oid) object->state.columns = std::move(columns[oid]);
  }

 private:
  core::State state_in(const ResultRow& row) const {
    constexpr std::size_t kFixedColumns = 3;
    core::State state;
    for (std::size_t i = 0; i < kind_.properties.size(); i++)
      kind_.properties[i].add_to(state.kept, row[kFixedColumns + i], core::kForOutcome);
    const Strings fields = core::elements_of(row[2]);
    for (std::size_t i = 0; i + 3 < fields.size(); i += 4)
      state.privileges.push_back({.name = fields[i],
                                  .grantee = fields[i + 1],
                                  .grantor = fields[i + 2],
                                  .held = fields[i + 3] == "t"   ? core::Held::grantable
                                          : fields[i + 3] == "f" ? core::Held::granted
                                                                 : core::Held::revoked});
    return state;
  }

  core::ObjectKind kind_;
  std::string query_;
};

std::map<std::string, PresentObject> find_objects(Session& session, const core::Outcome& wanted) {
  Strings types;
  Strings names;
  Strings arguments;
  for (const core::ObjectOutcome& object : wanted.objects) {
    types.push_back(object.type);
    names.push_back(array_of(object.names));
    arguments.push_back(array_of(object.arguments));
  }
  std::map<Address, const core::ObjectOutcome*> by_address;
  std::vector<Address> addresses;
  for (const ResultRow& row : session.ask(R"(
         SELECT place, classid, objid FROM unnest($1::text[], $2::text[], $3::text[]) WITH ORDINALITY o (type, names, arguments, place),
           ddlrepl.address_of(type, names::text[], arguments::text[])
         WHERE objid IS NOT NULL)",
                                          {array_of(types), array_of(names), array_of(arguments)}))
    by_address[addresses.emplace_back(Address{row[1], row[2]})] = &wanted.objects.at(std::stoul(row[0]) - 1);
  std::map<std::string, PresentObject> present;
  for (LocalObject& local : describe_objects(session, addresses)) {
    const core::ObjectOutcome& there = *by_address.at(local.address);
    present[there.label()] = {std::move(local),
                              {.type = there.type, .identity = there.identity, .columns = there.columns}};
  }
  return present;
}

void add_dependencies(Session& session, std::map<std::string, PresentObject>& present) {
  std::map<Address, core::State*> states;
  std::vector<Address> addresses;
  Strings tables;
  for (auto& [label, one] : present) {
    states[addresses.emplace_back(one.local.address)] = &one.state.state;
    const core::Object& object = one.local.object;
    tables.push_back(object.table.empty() ? "" : quoted_name({object.schema, object.table}));
  }
  Strings parameters = as_parameters(addresses);
  parameters.push_back(array_of(tables));
  for (const ResultRow& row : session.ask(kUsedObjects, parameters)) {
    std::string& list = states.at({row[0], row[1]})->kept[row[2] == "t" ? core::property::kTypesUsed : kDependencies];
    list +=
        (list.empty() ? "" : ", ") + (row[5].empty() ? row[3] + ' ' + core::portable_identity(row[3], row[4]) : row[5]);
  }
  for (const auto& entry : states) sort_dependencies(*entry.second);
}

}  // namespace

void sort_dependencies(core::State& state) {
  for (core::Properties* properties : {&state.changed, &state.kept}) {
    for (const char* name : {kDependencies, core::property::kTypesUsed}) {
      if (!properties->contains(name)) continue;
      const Strings listed = core::split(properties->at(name), ", ");
      const std::set<std::string> sorted(listed.begin(), listed.end());
      properties->at(name) = core::join({sorted.begin(), sorted.end()}, ", ");
    }
  }
}

std::map<std::string, PresentObject> read_present_objects(Session& session, const core::Outcome& wanted) {
  static const std::vector<KindReader> kReaders = [&] {
    std::vector<KindReader> readers;
    for (core::ObjectKind& kind : core::object_kinds(session.major())) readers.emplace_back(session, std::move(kind));
    return readers;
  }();
  if (wanted.objects.empty()) return {};
  std::map<std::string, PresentObject> present = find_objects(session, wanted);
  for (const KindReader& reader : kReaders) {
    std::map<std::string, PresentObject*> by_oid;
    for (auto& [label, object] : present)
      if (reader.reads(object)) by_oid[object.local.address.oid] = &object;
    if (!by_oid.empty()) reader.read(session, by_oid);
  }
  add_dependencies(session, present);
  return present;
}

}  // namespace ddlrepl::cli::follow
