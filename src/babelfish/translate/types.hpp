// T-SQL's types, and those that PostgreSQL holds their values in.
#pragma once

#include "core/translated_piece.hpp"
#include "pg/error.hpp"

namespace ddlrepl::translate {

// An expression or an object has no PostgreSQL form.
struct Untranslatable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Fails with the reason that `what`, such as "function isnumeric", has no translation.
[[noreturn]] void give_up(const std::string& what);

enum class Family {
  bit,  // and boolean
  smallint,
  integer,
  bigint,
  numeric,
  money,
  real,
  double_precision,
  varchar,
  character,
  binary,
  uuid,
  date,
  time,
  datetime,
  smalldatetime,
  datetime2,
  datetimeoffset,
  built_in,  // any other type of PostgreSQL's own
  opaque,    // The subscriber holds its text.
};

struct Type {
  Family family = Family::opaque;
  Oid base = InvalidOid;   // what is left without any domain
  Oid alias = InvalidOid;  // the user's own type, if it is one
  int32 modifier = -1;
  bool is_national = false;
  bool is_rowversion = false;
  bool is_tinyint = false;
  bool has_whole_seconds = false;  // for a smalldatetime; see type_of_column

  bool is_integer() const { return family >= Family::smallint && family <= Family::bigint; }
  bool is_exact() const { return family >= Family::smallint && family <= Family::money; }
  bool is_number() const { return family >= Family::smallint && family <= Family::double_precision; }
  bool is_float() const { return family == Family::real || family == Family::double_precision; }
  bool is_string() const { return family == Family::varchar || family == Family::character; }
  bool is_timestamp() const { return family >= Family::datetime && family <= Family::datetime2; }
  bool has_date() const { return family == Family::date || is_timestamp(); }

  bool is_padded_binary() const { return family == Family::binary && name() == "binary"; }
  std::optional<int> length() const;  // of a string or a binary value, if it has a limit

  // The subscriber's type has room for more values than T-SQL's. This is the condition that $1 is one of T-SQL's, or
  // empty if there is nothing to test.
  std::string range() const;

  std::string name() const;           // the publisher's, for messages
  std::string sql() const;            // the subscriber's type without any alias, as format_type prints it
  std::string unbounded_sql() const;  // for the value of an expression: without a length, and text for any string
  core::Capacity capacity() const;
};

Type type_of(Oid type, int32 modifier = -1);

// Whether the schema is a user's, and not one of PostgreSQL's, Babelfish's or ddlrepl's.
bool is_translated_schema(Oid schema);

}  // namespace ddlrepl::translate
