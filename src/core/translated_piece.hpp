// The PostgreSQL form of a Babelfish database, cut into pieces that DDL creates, changes and drops one by one.
#pragma once

#include <cstdint>
#include <optional>

#include "core/json.hpp"
#include "core/translation.hpp"

namespace ddlrepl::core {

// Pieces are created in this order, and dropped in the opposite one.
enum class PieceKind {
  schema,
  role,
  domain,
  sequence,
  table,
  column,
  check,
  padded_index,  // It ignores trailing blanks. A foreign key uses the oldest index that fits, so this precedes its key.
  key,
  index,
  replica_identity,
  foreign_key,
  column_rule,  // a trigger that does to a value what the T-SQL type did
  view,
  view_column,
  routine,
  trigger,
  grant,  // or a membership of a role
  untranslated,
};
const char* to_string(PieceKind kind);

// The name of each padded index ends with this.
constexpr const char* kPaddedIndexSuffix = "_tsql_padded";

// Tells whether a conversion keeps all values: it does within one family, if neither number shrinks.
struct Capacity {
  std::string family{};
  std::int64_t width = 0;
  std::int64_t detail = 0;

  bool operator==(const Capacity&) const = default;
};

struct ColumnForm {
  std::string type{};
  std::string collation{};
  Capacity capacity{};
  std::string default_value{};
  std::string generated{};  // the expression of a computed column
  std::string identity{};   // ALWAYS or BY DEFAULT
  std::string sequence{};   // the name and options of the identity's sequence
};

// All names are quoted, and ready for SQL.
struct Piece {
  PieceKind kind = PieceKind::schema;
  std::string key{};     // It stays the same for as long as the publisher's object exists, whatever its name.
  std::string parent{};  // the key of the table or view that it belongs to
  std::string schema{};
  std::string table{};
  std::string name{};
  std::string definition{};  // what follows the name in the statement that creates it
  std::string version{};     // It differs if the object has been changed in place.
  std::int32_t rank = 0;     // Pieces of one kind are created in this order.
  bool implicit = false;     // It comes and goes with another piece, as a partition's columns do.
  bool not_null = false;
  bool is_unique = false;
  bool has_padded_index = false;  // for a key or an index
  ColumnForm column{};
  std::string partition_of{};
  std::string bound{};
  std::string object_kind{};  // An untranslated piece has this, and its identity as its name.

  // The definition of a role, a routine, a trigger or a grant is a whole statement, and this one takes it back.
  std::string undo{};
  std::string signature{};  // of a routine, as DROP and GRANT name it

  // The rest is not kept from one statement to the next.
  Strings support{};  // the statements that make the collations and functions that it uses; a routine's are kept
  std::uint32_t needed_role = 0;  // for a grant: the publisher's OID of the role that it names
  std::string reason{};
  std::string source{};
  std::string fill{};     // for a new column: the value of the rows that are there, if it is not left to the default
  std::string restart{};  // for a sequence that has been changed: its next value
  bool is_rewritten = false;  // for a column: the statement has given it values of its own, with USING

  std::string qualified_name() const { return schema + '.' + name; }
  std::string qualified_table() const { return schema + '.' + table; }
};

using Pieces = std::vector<Piece>;

Json encode_pieces(const Pieces& pieces);
Pieces decode_pieces(const Json& json);  // throws Malformed

}  // namespace ddlrepl::core
