#include "babelfish/partitions.hpp"

#include "babelfish/server.hpp"
#include "core/tsql_text.hpp"
#include "pg/nodes.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/spi.h"
}

namespace ddlrepl::babelfish {
namespace {

using core::tsql::identifier;

// Which subtransaction has sent a change. If that one has been rolled back, so has its event.
class SentChanges {
 public:
  bool has(const WrittenRow& row, bool creation) {
    if (const TransactionId now = GetTopTransactionIdIfAny(); std::exchange(transaction_, now) != now) senders_.clear();
    const auto found = senders_.find(key(row, creation));
    return found != senders_.end() && TransactionIdIsCurrentTransactionId(found->second);
  }

  void add(const WrittenRow& row, bool creation) { senders_[key(row, creation)] = PG(GetCurrentTransactionId()); }

 private:
  using Key = std::tuple<Oid, BlockNumber, OffsetNumber, bool>;

  static Key key(const WrittenRow& row, bool creation) {
    ItemPointer place = &row.tuple->t_self;
    return {row.shape->tdtypeid, ItemPointerGetBlockNumber(place), OffsetNumber{ItemPointerGetOffsetNumber(place)},
            creation};
  }

  TransactionId transaction_ = InvalidTransactionId;
  std::map<Key, TransactionId> senders_;
};

SentChanges sent;

core::Strings boundaries_of(const WrittenRow& function) {
  const pg::Field stored =
      pg::field_of(function.tuple, function.shape, PG(SPI_fnumber(function.shape, "range_values")));
  core::Strings values;
  if (!stored) return values;
  const pg::OwnSettings settings;
  const pg::Array array = pg::read_array(*stored);
  for (const pg::Field& value : array.elements) values.push_back(pg::text_of(value.value(), array.element_type));
  return values;
}

// Babelfish keeps the type's name without its length or scale. This is one that leaves the values as they are.
std::string type_that_holds(const std::string& type, const std::string& value) {
  const auto sized = [&](std::size_t size) {
    return type + '(' + std::to_string(std::max<std::size_t>(size, 1)) + ')';
  };
  if (type == "varchar" || type == "varbinary") return sized(8000);
  if (type == "nvarchar") return sized(4000);
  if (type == "char" || type == "nchar") return sized(PG(pg_mbstrlen(value.c_str())));
  if (type == "binary") return sized(std::max<std::size_t>(value.size(), 2) / 2 - 1);
  if (type != "numeric" && type != "decimal") return type;
  const std::size_t point = value.find('.');
  return type + "(38, " + std::to_string(point == std::string::npos ? 0 : value.size() - point - 1) + ')';
}

std::string function_definition(const WrittenRow& function) {
  core::Strings values = boundaries_of(function);
  const std::string name = function.text("input_parameter_type");
  const auto longest = std::ranges::max_element(values, {}, [](auto& value) { return pg_mbstrlen(value.c_str()); });
  const std::string type = type_that_holds(name, values.empty() ? "" : *longest);
  if (!name.ends_with("binary"))
    for (std::string& value : values) value = "CAST(N" + core::tsql::literal(value) + " AS " + type + ')';
  return " (" + type + ") AS RANGE " + (function.text("partition_option") == "1" ? "RIGHT" : "LEFT") + " FOR VALUES (" +
         core::join(values, ", ") + ')';
}

// Babelfish ignores filegroups, and notes only whether there is one to spare.
std::string scheme_definition(const WrittenRow& scheme) {
  const std::string function = scheme.text("partition_function_name");
  const std::string start = " AS PARTITION " + identifier(function);
  if (scheme.text("next_used") == "1") return start + " ALL TO ([PRIMARY])";
  const pg::Role reader(BOOTSTRAP_SUPERUSERID);
  const core::Strings partitions = pg::query_column(
      "SELECT cardinality(range_values) + 1 FROM sys.babelfish_partition_function WHERE dbid = $1::smallint "
      "AND partition_function_name::text = $2 COLLATE sys.database_default",
      {scheme.text("dbid"), function});
  return start + " TO (" + core::join(core::Strings(std::stoul(partitions.at(0)), "[PRIMARY]"), ", ") + ')';
}

struct Kind {
  const char* catalog;
  const char* name_column;
  const char* words;
  std::string (*definition)(const WrittenRow&);
};

constexpr Kind kFunction{"babelfish_partition_function", "partition_function_name", "PARTITION FUNCTION",
                         function_definition};
constexpr Kind kScheme{"babelfish_partition_scheme", "partition_scheme_name", "PARTITION SCHEME", scheme_definition};

void add_changes(const Kind& kind, bool creation, std::vector<Change>& changes) {
  for_each_written_row(kind.catalog, [&](const WrittenRow& row) {
    const bool subscribers_have_it = (!row.made || sent.has(row, true)) && !sent.has(row, false);
    if (creation ? row.removed || subscribers_have_it : !row.removed || !subscribers_have_it) return;
    const pg::Role reader(BOOTSTRAP_SUPERUSERID);
    const core::Strings database =
        pg::query_column("SELECT name FROM sys.babelfish_sysdatabases WHERE dbid = $1::smallint", {row.text("dbid")});
    if (database.empty()) return;  // DROP DATABASE has taken it along.
    const std::string tag = (creation ? "CREATE " : "DROP ") + std::string(kind.words);
    changes.push_back({tag, database[0],
                       tag + ' ' + identifier(row.text(kind.name_column)) + (creation ? kind.definition(row) : "")});
    sent.add(row, creation);
  });
}

}  // namespace

bool names_partition_scheme(const Node* tree) {
  const auto* table = AS(CreateStmt, tree);
  const auto* index = AS(IndexStmt, tree);  // Babelfish's grammar puts its scheme where exclusion operators go.
  return (table != nullptr && table->partspec != nullptr) || (index != nullptr && index->excludeOpNames != NIL);
}

std::vector<Change> unsent_partition_changes() {
  std::vector<Change> changes;
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny())) return changes;
  add_changes(kScheme, false, changes);
  add_changes(kFunction, false, changes);
  add_changes(kFunction, true, changes);
  add_changes(kScheme, true, changes);
  return changes;
}

}  // namespace ddlrepl::babelfish
