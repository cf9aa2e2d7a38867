// What the plugin knows of each table, worked out once and kept until the catalogs change.
#pragma once

#include <unordered_map>

#include "core/names.hpp"
#include "plugin/options.hpp"

namespace ddlrepl::plugin {

struct Column {
  int index = 0;  // in the tuple
  Oid type = InvalidOid;
  bool varlena = false;
  bool identifies = false;
  bool needs_defaults = false;  // Its text depends on lc_monetary or search_path.
  std::string opening;          // {"name":"id","type":"integer","value":
  FmgrInfo output{};
};

struct DecodedTable {
  enum class Kind { hidden, bridge, shown };
  Kind kind = Kind::hidden;
  std::string name;       // ,"schema":"public","table":"orders"
  Oid root = InvalidOid;  // of a partition that goes by its root's name
  std::vector<Column> columns;
  bool has_identity = false;
  std::shared_ptr<MemoryContextData> memory;  // for what output functions cache
};

std::string name_members(const std::string& schema, const std::string& table);

// With the option partition-root, the root of a partition's tree. Otherwise, and for other tables, InvalidOid.
Oid root_for(Oid table, const Options& options);

// The members of the record for a table that is emptied, together with `others`. They are empty if there is to be none.
std::string emptied_members(Oid table, const std::vector<Oid>& others, const Options& options);

// In rows.cpp: appends the members of a row's record, in the shape of wal2json's format 2. These are the table's name,
// and "columns" and "identity" as far as they are known. Either row may be null.
void append_row(std::string& out, DecodedTable& table, TupleDesc shape, HeapTuple old_row, HeapTuple new_row,
                const Options& options);

// Likewise, for each row of a batch that has come in events, as if it had been inserted.
void for_each_sent_row(DecodedTable& table, TupleDesc shape, const core::Strings& columns, std::string& batch,
                       const Options& options, const std::function<void(const std::string& members)>& send);

class DecodedTables {
 public:
  explicit DecodedTables(const Options& options);
  DecodedTables(const DecodedTables&) = delete;
  DecodedTables& operator=(const DecodedTables&) = delete;
  ~DecodedTables();

  // Shared, because any catalog access may empty the cache.
  std::shared_ptr<DecodedTable> get(Relation relation);

 private:
  static void forget(Oid relation);

  const Options& options_;
  std::unordered_map<Oid, std::shared_ptr<DecodedTable>> known_;
};

}  // namespace ddlrepl::plugin
