#include "cli/unreplicated/large_objects.hpp"

#include <algorithm>

#include "cli/findings.hpp"
#include "cli/unreplicated/grants.hpp"

namespace ddlrepl::cli {
namespace {

// Each large object in a transaction takes a lock, and the server's lock table is finite.
constexpr std::size_t kObjectsPerTransaction = 500;

constexpr const char* kFromMetadata = R"(
  FROM pg_largeobject_metadata m
  LEFT JOIN pg_description ON classoid = 'pg_largeobject'::regclass AND objoid = m.oid AND objsubid = 0 )";

// `page_hash` is a bigint computed from a row of pg_largeobject.
std::map<std::string, std::string> summarize(Connection& connection, const std::string& page_hash,
                                             const std::optional<Strings>& oids) {
  std::map<std::string, std::string> summaries;
  for (ResultRow& row : connection.query(
           "SELECT m.oid, md5(convert_to(ROW(lomowner::regrole, lomacl, description, pages)::text, 'UTF8'))" +
               std::string(kFromMetadata) + "LEFT JOIN (SELECT loid, sum(" + page_hash +
               ") AS pages FROM pg_largeobject WHERE $1 OR loid = ANY ($2) GROUP BY loid) p ON loid = m.oid WHERE $1 "
               "OR m.oid = ANY ($2)",
           {oids ? "false" : "true", array_of(oids.value_or(Strings{}))})) {
    summaries.emplace(std::move(row[0]), std::move(row[1]));
  }
  return summaries;
}

std::map<std::string, std::string> digests(Connection& connection, const std::optional<Strings>& oids) {
  return summarize(connection, "('x' || left(md5(int4send(pageno) || data), 16))::bit(64)::bigint", oids);
}

// A page that is written gets the id of the writing transaction, so this changes when the data does, without reading
// it.
std::map<std::string, std::string> versions(Connection& connection) {
  return summarize(connection, "hashtextextended(xmin::text, pageno)", std::nullopt);
}

Strings differing_keys(const std::map<std::string, std::string>& a, const std::map<std::string, std::string>& b) {
  Strings keys;
  for (const auto& [key, value] : a) {
    if (!b.contains(key) || b.at(key) != value) keys.push_back(key);
  }
  for (const auto& [key, value] : b) {
    if (!a.contains(key)) keys.push_back(key);
  }
  return keys;
}

// The pages are copied as they are, which keeps the holes in a sparse object.
void copy_objects(Connection& source, Connection& target, const Strings& oids) {
  const std::string script = source.value(R"(
    SELECT string_agg(format('SELECT lo_create(%1$s); ALTER LARGE OBJECT %1$s OWNER TO %2$s;', m.oid, lomowner::regrole)
                      || coalesce('COMMENT ON LARGE OBJECT ' || m.oid || ' IS ' || quote_literal(description) || ';', '')
                      || )" + grant_script_expression("'LARGE OBJECT ' || m.oid", "lomacl", "lomowner") +
                                              ", '')" + kFromMetadata + "WHERE m.oid = ANY ($1)",
                                          {array_of(oids)});
  if (script.empty()) return;
  const std::string block_size = "SHOW block_size";
  if (source.value(block_size) != target.value(block_size)) {
    fail({.text = "cannot copy large objects between servers of different block sizes",
          .hint = "Use a subscriber that was built with the publisher's block size."});
  }
  target.query(script);
  source.copy("COPY (SELECT loid, pageno, data FROM pg_largeobject WHERE loid = ANY (" +
                  source.literal(array_of(oids)) + ")) TO STDOUT (FORMAT binary)",
              target, "COPY pg_largeobject (loid, pageno, data) FROM STDIN (FORMAT binary)", [](std::size_t) {});
}

}  // namespace

std::map<std::string, std::string> list_large_objects(Connection& connection) {
  return digests(connection, std::nullopt);
}

std::size_t LargeObjectCopier::copy_batch(Connection& source, Connection& target, const Strings& oids) const {
  const Strings different = differing_keys(digests(source, oids), digests(target, oids));
  if (different.empty()) return 0;
  const Strings own = target.column(
      "SELECT oid FROM pg_largeobject_metadata WHERE oid = ANY ($1) AND oid NOT IN (TABLE "
      "ddlrepl.copied_large_objects)",
      {array_of(different)});
  if (!target_has_only_copies_ && !own.empty()) {
    fail({.text = "the subscriber has large objects of its own with the OIDs of the publisher's: " + some_of(own),
          .hint = "Remove them there with lo_unlink()."});
  }
  target.query("BEGIN");
  target.query("SELECT lo_unlink(oid) FROM pg_largeobject_metadata WHERE oid = ANY ($1)", {array_of(different)});
  target.query("INSERT INTO ddlrepl.copied_large_objects SELECT unnest($1::oid[]) ON CONFLICT DO NOTHING",
               {array_of(different)});
  copy_objects(source, target, different);
  target.query("COMMIT");
  return different.size();
}

std::size_t LargeObjectCopier::copy_changes(Connection& source, Connection& target) {
  source.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  std::map<std::string, std::string> current = versions(source);
  if (!copied_versions_) {
    // Earlier copies are of an unknown version, so they are compared, and removed if the source has removed them.
    const Strings copies = target.column(target_has_only_copies_ ? "SELECT oid FROM pg_largeobject_metadata"
                                                                 : "TABLE ddlrepl.copied_large_objects");
    copied_versions_.emplace();
    for (const std::string& oid : copies) copied_versions_->emplace(oid, "");
  }
  const Strings changed = differing_keys(current, *copied_versions_);
  for (const std::string& oid : changed) (*copied_versions_)[oid] = "";  // in case this pass fails half way
  std::size_t count = 0;
  for (std::size_t first = 0; first < changed.size(); first += kObjectsPerTransaction) {
    count += copy_batch(
        source, target,
        Strings(changed.begin() + first, changed.begin() + std::min(changed.size(), first + kObjectsPerTransaction)));
  }
  source.query("COMMIT");
  copied_versions_ = std::move(current);
  return count;
}

}  // namespace ddlrepl::cli
