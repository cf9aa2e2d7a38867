#include "cli/unreplicated/large_objects.hpp"

#include <algorithm>

#include "cli/findings.hpp"

namespace ddlrepl::cli {
namespace {

// Each large object in a transaction takes a lock, and the server's lock table is finite.
constexpr std::size_t kObjectsPerTransaction = 500;

constexpr const char* kFromMetadata = R"(
  FROM pg_largeobject_metadata m
  LEFT JOIN pg_description ON classoid = 'pg_largeobject'::regclass AND objoid = m.oid AND objsubid = 0 )";

// A subquery for the privileges on the large object `m`, in which two roles that have one stand-in count as one.
std::string grants_of(Connection& connection, const NameMappings& mappings) {
  return "(SELECT " + mappings.role_expression(connection, "grantor") + " AS giver, coalesce(quote_ident(" +
         mappings.role_expression(connection, "nullif(grantee, 0)") +
         "), 'PUBLIC') AS holder, privilege_type, bool_or(is_grantable) AS passes_on, min(ordinality) AS place "
         "FROM aclexplode(nullif(lomacl, '{}')) WITH ORDINALITY GROUP BY 1, 2, 3) grants";
}

// Only a superuser sees the pages. Any other role reads and writes an object in pieces of this size.
constexpr long long kPieceBytes = 1 << 20;

bool see_pages(const Connection& one, const Connection& other) {
  return one.setting("is_superuser") == "on" && other.setting("is_superuser") == "on";
}

// These two give a join that adds the column `pages`. `page_hash` is a bigint computed from a row of pg_largeobject.
std::string sum_of_pages(const std::string& page_hash) {
  return "LEFT JOIN (SELECT loid, sum(" + page_hash +
         ") AS pages FROM pg_largeobject WHERE $1 OR loid = ANY ($2) GROUP BY loid) p ON loid = m.oid";
}

std::string hashes_of_pieces() {
  const std::string size = std::to_string(kPieceBytes);
  return ", LATERAL (WITH RECURSIVE pieces (next, is_full, hash) AS (SELECT 0::bigint, true, '' UNION ALL SELECT next "
         "+ " +
         size + ", length(piece) = " + size +
         ", md5(piece) FROM (SELECT * FROM pieces WHERE is_full OFFSET 0) previous, lo_get(m.oid, next, " + size +
         ") piece) SELECT string_agg(hash, '' ORDER BY next) FROM pieces) p (pages)";
}

std::map<std::string, std::string> summarize(Connection& connection, const NameMappings& mappings,
                                             const std::string& contents, const std::optional<Strings>& oids) {
  const std::string access = mappings.role_expression(connection, "lomowner") + R"(, CASE WHEN lomacl IS NOT NULL THEN
    ARRAY(SELECT ROW(giver, holder, privilege_type, passes_on)::text COLLATE "C" FROM )" +
                             grants_of(connection, mappings) + " ORDER BY 1) END";
  std::map<std::string, std::string> summaries;
  for (ResultRow& row :
       connection.query("SELECT m.oid, md5(convert_to(ROW(" + access + ", description, pages)::text, 'UTF8'))" +
                            kFromMetadata + contents + " WHERE $1 OR m.oid = ANY ($2)",
                        {oids ? "false" : "true", array_of(oids.value_or(Strings{}))})) {
    summaries.emplace(std::move(row[0]), std::move(row[1]));
  }
  return summaries;
}

std::map<std::string, std::string> digests(Connection& connection, const Connection& other,
                                           const NameMappings& mappings, const std::optional<Strings>& oids) {
  return summarize(connection, mappings,
                   see_pages(connection, other)
                       ? sum_of_pages("('x' || left(md5(int4send(pageno) || data), 16))::bit(64)::bigint")
                       : hashes_of_pieces(),
                   oids);
}

// A page that is written gets the id of the writing transaction, so this changes when the data does, without reading
// it.
std::map<std::string, std::string> versions(Connection& connection) {
  return summarize(connection, {}, sum_of_pages("hashtextextended(xmin::text, pageno)"), std::nullopt);
}

Strings missing_roles(Connection& source, Connection& target, const NameMappings& mappings, const Strings& oids) {
  const Strings needed = source.column("SELECT DISTINCT " + mappings.role_expression(source, "role") + R"(
    FROM pg_largeobject_metadata, LATERAL (SELECT lomowner UNION SELECT grantee FROM aclexplode(nullif(lomacl, '{}'))) roles (role)
    WHERE oid = ANY ($1) AND role <> 0)",
                                       {array_of(oids)});
  return target.column("SELECT unnest($1::text[]) EXCEPT SELECT rolname FROM pg_roles", {array_of(needed)});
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
void copy_pages(Connection& source, Connection& target, const Strings& oids) {
  const std::string block_size = "SHOW block_size";
  if (source.value(block_size) != target.value(block_size)) {
    fail({.text = "cannot copy large objects between servers of different block sizes",
          .hint = "Use a subscriber that was built with the publisher's block size."});
  }
  source.copy("COPY (SELECT loid, pageno, data FROM pg_largeobject WHERE loid = ANY (" +
                  source.literal(array_of(oids)) + ")) TO STDOUT (FORMAT binary)",
              target, "COPY pg_largeobject (loid, pageno, data) FROM STDIN (FORMAT binary)", [](std::size_t) {});
}

void copy_pieces(Connection& source, Connection& target, const std::string& oid) {
  for (long long offset = 0;; offset += kPieceBytes) {
    const std::string piece = source.value("SELECT encode(lo_get($1, $2, $3), 'hex')",
                                           {oid, std::to_string(offset), std::to_string(kPieceBytes)});
    if (!piece.empty()) target.query("SELECT lo_put($1, $2, decode($3, 'hex'))", {oid, std::to_string(offset), piece});
    if (std::ssize(piece) < 2 * kPieceBytes) return;
  }
}

void copy_objects(Connection& source, Connection& target, const NameMappings& mappings, const Strings& wanted) {
  const Strings oids =
      source.column("SELECT oid FROM pg_largeobject_metadata WHERE oid = ANY ($1)", {array_of(wanted)});
  if (oids.empty()) return;
  target.query("SELECT count(lo_create(oid)) FROM unnest($1::oid[]) oid", {array_of(oids)});
  if (see_pages(source, target))
    copy_pages(source, target, oids);
  else
    for (const std::string& oid : oids) copy_pieces(source, target, oid);
  const std::string script =
      source.value(R"(
    SELECT string_agg(
      format('ALTER LARGE OBJECT %1$s OWNER TO %2$I;', m.oid, owner)
      || coalesce('COMMENT ON LARGE OBJECT ' || m.oid || ' IS ' || quote_literal(description) || ';', '')
      || CASE WHEN lomacl IS NULL THEN '' ELSE format('REVOKE ALL ON LARGE OBJECT %s FROM %I;', m.oid, owner) END
      || coalesce((SELECT string_agg(format('SET ROLE %I; GRANT %s ON LARGE OBJECT %s TO %s%s; RESET ROLE;', giver, privilege_type,
                                            m.oid, holder, CASE WHEN passes_on THEN ' WITH GRANT OPTION' END), '' ORDER BY place)
                   FROM )" +
                       grants_of(source, mappings) + "), ''), '')" + kFromMetadata + ", LATERAL (SELECT " +
                       mappings.role_expression(source, "lomowner") + ") names (owner) WHERE m.oid = ANY ($1)",
                   {array_of(oids)});
  target.query(script);
}

}  // namespace

std::map<std::string, std::string> list_large_objects(Connection& connection, const Connection& other,
                                                      const NameMappings& mappings) {
  return digests(connection, other, mappings, std::nullopt);
}

// Nothing if the batch is left for later.
std::optional<std::size_t> LargeObjectCopier::copy_batch(Connection& source, Connection& target, const Strings& oids,
                                                         bool is_last_pass) const {
  const Strings different = differing_keys(digests(source, target, mappings_, oids), digests(target, source, {}, oids));
  if (different.empty()) return 0;
  const Strings own = target.column(
      "SELECT oid FROM pg_largeobject_metadata WHERE oid = ANY ($1) AND oid NOT IN (TABLE "
      "ddlrepl.copied_large_objects)",
      {array_of(different)});
  if (!target_has_only_copies_ && !own.empty()) {
    fail({.text = "the subscriber has large objects of its own with the OIDs of the publisher's: " + some_of(own),
          .hint = "Remove them there with lo_unlink()."});
  }
  const Strings roles = missing_roles(source, target, mappings_, different);
  if (!roles.empty() && !is_last_pass) return std::nullopt;
  target.query("BEGIN");
  for (const std::string& role : roles)
    target.query("CREATE ROLE " + target.identifier(role) +
                 (target.setting("is_superuser") == "on" ? "" : " ROLE CURRENT_USER"));
  target.query("SELECT lo_unlink(oid) FROM pg_largeobject_metadata WHERE oid = ANY ($1)", {array_of(different)});
  target.query("INSERT INTO ddlrepl.copied_large_objects SELECT unnest($1::oid[]) ON CONFLICT DO NOTHING",
               {array_of(different)});
  copy_objects(source, target, mappings_, different);
  target.query("COMMIT");
  return different.size();
}

std::size_t LargeObjectCopier::copy_changes(Connection& source, Connection& target, bool is_last_pass) {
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
    const Strings batch(changed.begin() + first,
                        changed.begin() + std::min(changed.size(), first + kObjectsPerTransaction));
    const std::optional<std::size_t> copied = copy_batch(source, target, batch, is_last_pass);
    count += copied.value_or(0);
    for (const std::string& oid : copied ? Strings() : batch) current[oid] = "";
  }
  source.query("COMMIT");
  copied_versions_ = std::move(current);
  return count;
}

}  // namespace ddlrepl::cli
