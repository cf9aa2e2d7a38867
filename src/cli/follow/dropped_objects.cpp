#include "cli/follow/dropped_objects.hpp"

#include <algorithm>
#include <set>

#include "cli/follow/sql_words.hpp"
#include "core/object_words.hpp"

namespace ddlrepl::cli::follow {
namespace {

// $1 are the relations that the statement names or changes, and $2 the labels of its other objects. An object that is
// part of another, such as the rule of a view, takes that one along. The last column has the addresses of the objects
// with which it goes in any case.
constexpr const char* kCandidates = R"(
  WITH RECURSIVE reached (classid, objid, objsubid) AS (
    SELECT 'pg_class'::regclass::oid, to_regclass(name)::oid, 0 FROM unnest($1::text[]) name
    UNION
    SELECT refclassid, refobjid, 0
    FROM (SELECT DISTINCT refclassid, refobjid FROM pg_depend WHERE cardinality($2::text[]) > 0 AND refobjid >= 2200
          AND (refclassid <> 'pg_class'::regclass OR $3)) used, pg_identify_object(refclassid, refobjid, 0) i
    WHERE replace(i.type || ' ' || i.identity, 'pg_catalog.json', 'json') = ANY ($2)
    UNION
    SELECT next.* FROM reached r, LATERAL (
      SELECT classid, objid, objsubid FROM pg_depend
      WHERE (refclassid, refobjid) = (r.classid, r.objid) AND r.objsubid IN (0, refobjsubid)
      UNION ALL
      SELECT refclassid, refobjid, refobjsubid FROM pg_depend
      WHERE (classid, objid, objsubid) = (r.classid, r.objid, r.objsubid) AND deptype IN ('i', 'e') OFFSET 0) next)
  SELECT r.classid, r.objid, r.objsubid, i.type, i.identity,
         (SELECT format('routine %s.%I', pronamespace::regnamespace, proname) FROM pg_proc WHERE (tableoid, oid) = (r.classid, r.objid)),
         ARRAY(SELECT unnest(ARRAY[refclassid::text, refobjid::text, refobjsubid::text]) FROM pg_depend d
               WHERE (d.classid, d.objid, d.objsubid, d.deptype <> 'n') = (r.classid, r.objid, r.objsubid, true)
               UNION ALL SELECT unnest(ARRAY[r.classid::text, r.objid::text, '0']) WHERE r.objsubid > 0)
  FROM reached r, pg_identify_object(r.classid, r.objid, r.objsubid) i
  WHERE r.objid IS NOT NULL AND coalesce(i.schema, '') !~ '^pg_temp'
    AND r.classid <> ALL ('{pg_amop, pg_amproc, pg_default_acl, pg_user_mapping}'::regclass[]))";

constexpr const char* kGone = R"(
  SELECT classid, objid, objsubid FROM unnest($1::oid[], $2::oid[], $3::integer[]) a (classid, objid, objsubid)
  WHERE pg_describe_object(classid, objid, 0) IS NULL
     OR objsubid > 0 AND (SELECT attisdropped FROM pg_attribute WHERE attrelid = objid AND attnum = objsubid))";

std::vector<ResultRow> wholes_of(const ResultRow& candidate) {
  const Strings fields = core::elements_of(candidate[6]);
  std::vector<ResultRow> wholes;
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) wholes.push_back({fields[i], fields[i + 1], fields[i + 2]});
  return wholes;
}

}  // namespace

DroppedObjects::DroppedObjects(Session& session, const core::Event& event) : session_(session) {
  const auto& found = std::get<core::SchemaChange>(event.context.body).resolution.objects;
  Strings relations;
  Strings labels = found.value_or(Strings());
  for (const core::Object& object : event.context.objects()) {
    if (object.table.empty())
      labels.push_back(object.type + ' ' + object.identity);
    else
      relations.push_back(quoted_name({object.schema, object.table}));
  }
  candidates_ = session.ask(kCandidates, {array_of(relations), array_of(labels), found ? "true" : "false"});
}

Strings DroppedObjects::labels() const {
  std::vector<Strings> columns(3);
  for (const ResultRow& candidate : candidates_) {
    for (std::size_t i = 0; i < columns.size(); i++) {
      columns[i].push_back(candidate[i]);
      for (const ResultRow& whole : wholes_of(candidate)) columns[i].push_back(whole[i]);
    }
  }
  const std::vector<ResultRow> rows =
      session_.ask(kGone, {array_of(columns[0]), array_of(columns[1]), array_of(columns[2])});
  const std::set<ResultRow> gone(rows.begin(), rows.end());
  const auto is_gone = [&](const ResultRow& address) { return gone.contains(address); };
  Strings labels;
  for (const ResultRow& candidate : candidates_) {
    if (!is_gone({candidate[0], candidate[1], candidate[2]}) || std::ranges::any_of(wholes_of(candidate), is_gone))
      continue;
    labels.push_back(candidate[5].empty() ? candidate[3] + ' ' + core::portable_identity(candidate[3], candidate[4])
                                          : candidate[5]);
  }
  return labels;
}

}  // namespace ddlrepl::cli::follow
