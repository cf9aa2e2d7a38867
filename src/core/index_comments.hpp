// A change of a column's type makes its indexes again. Before PostgreSQL 17, the index of each partition then gets the
// comment of the partitioned index. Later it gets none.
#pragma once

namespace ddlrepl::core {

constexpr int kFirstMajorWithoutCopiedComments = 17;

// Each partition of an index that has a comment: its OID, and SQL that gives it that comment if $1 is true, or none.
constexpr const char* kCommentsForPartitionIndexes = R"(
  WITH RECURSIVE tree (index, comment, is_root) AS (
    SELECT c.oid, description, true FROM pg_description JOIN pg_class c ON (c.tableoid, c.oid) = (classoid, objoid)
    WHERE objoid >= 16384 AND relkind = 'I' AND NOT relispartition
    UNION ALL
    SELECT inhrelid, comment, false FROM tree JOIN pg_inherits ON inhparent = index)
  SELECT index, format('COMMENT ON INDEX %s IS %L', index::regclass, CASE WHEN $1::boolean THEN comment END)
  FROM tree WHERE NOT is_root)";

}  // namespace ddlrepl::core
