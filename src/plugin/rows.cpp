// The members of a row's record.
#include <charconv>

#include "core/table_rows.hpp"
#include "pg/columns.hpp"
#include "pg/session.hpp"
#include "plugin/tables.hpp"
#include "plugin/text.hpp"
#include "rows/text_form.hpp"

extern "C" {
#include "utils/bytea.h"
#include "utils/float.h"
}

namespace ddlrepl::plugin {
namespace {

std::string_view bytes_of(Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)) stored = PG(pg_detoast_datum_packed(stored));
  return {VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

std::string_view text_of(Column& column, Datum value) {
  std::optional<pg::Settings> defaults;
  if (column.needs_defaults) {
    defaults.emplace();
    for (const char* name : {"lc_monetary", "search_path"}) defaults->force(name, PG(GetConfigOptionResetString(name)));
  }
  return PG(OutputFunctionCall(&column.output, value));
}

void append_number(std::string& out, std::string_view number, const Options& options) {
  if (options.numbers_as_strings) {
    append_string(out, number);
  } else {
    const bool finite = number.back() >= '0' && number.back() <= '9';
    out += finite ? number : "null";
  }
}

void append_integer(std::string& out, int64 number, const Options& options) {
  char digits[24];
  const char* end = std::to_chars(digits, digits + sizeof digits, number).ptr;
  append_number(out, {digits, static_cast<std::size_t>(end - digits)}, options);
}

void append_hex(std::string& out, std::string_view bytes) {
  out += '"';
  const std::size_t start = out.size();
  out.resize(start + 2 * bytes.size());
  hex_encode(bytes.data(), bytes.size(), &out[start]);
  out += '"';
}

void append_value(std::string& out, Column& column, Datum value, const Options& options) {
  switch (column.type) {
    case INT2OID:
      return append_integer(out, DatumGetInt16(value), options);
    case INT4OID:
      return append_integer(out, DatumGetInt32(value), options);
    case INT8OID:
      return append_integer(out, DatumGetInt64(value), options);
    case OIDOID:
      return append_integer(out, DatumGetObjectId(value), options);
    case FLOAT4OID:
    case FLOAT8OID:
    case NUMERICOID:
      return append_number(out, text_of(column, value), options);
    case BOOLOID:
      out += DatumGetBool(value) ? "true" : "false";
      return;
    case BYTEAOID:
      return append_hex(out, bytes_of(value));
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
      return append_string(out, bytes_of(value));
    default:
      return append_string(out, text_of(column, value));
  }
}

struct Values {
  Values(HeapTuple row, TupleDesc shape) { PG(heap_deform_tuple(row, shape, datums, nulls)); }
  Datum datums[MaxHeapAttributeNumber];
  bool nulls[MaxHeapAttributeNumber];
};

void append_columns(std::string& out, DecodedTable& table, const Values& values, bool identity,
                    const Options& options) {
  out += identity ? ",\"identity\":[" : ",\"columns\":[";
  for (Column& column : table.columns) {
    if (identity && !column.identifies) continue;
    const Datum value = values.datums[column.index];
    const bool null = values.nulls[column.index];
    // A TOASTed value that an update left alone is not in the WAL.
    if (!null && column.varlena && VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value))) continue;
    if (out.back() != '[') out += ',';
    out += column.opening;
    if (null) {
      out += "null";
    } else {
      append_value(out, column, value, options);
    }
    out += '}';
  }
  out += ']';
}

// These also reach into domains, arrays and rows. With fewer digits, a float would lose its value.
struct ExactValues {
  pg::Swap<int> floats{extra_float_digits, 1};
  pg::Swap<int> hexadecimal{bytea_output, BYTEA_OUTPUT_HEX};
  pg::Swap<bool> plain_names{quote_all_identifiers, false};
};

// Reads a value that has come as text, so that it is shown like any other. The input function of a user's type may run
// checks, which decoding must not, so such a value is shown as it has come.
class SentColumn {
 public:
  SentColumn(Column& column, std::size_t position) : column_(&column), position_(position) {
    const Oid base = PG(getBaseType(column.type));
    const Oid element = PG(get_element_type(base));
    const Oid innermost = OidIsValid(element) ? element : base;
    is_read_ = base < FirstNormalObjectId && innermost != XMLOID && !pg::names_an_object(innermost) &&
               PG(get_typtype(innermost)) != TYPTYPE_COMPOSITE && !pg::is_inner_type(innermost);
    has_money_ = innermost == MONEYOID;
    Oid function = InvalidOid;
    PG(getTypeInputInfo(base, &function, &parameter_));
    PG(fmgr_info(function, &input_));
  }

  void append(std::string& out, char* const* row, const Options& options) {
    char* text = row[position_];
    if (out.back() != '[') out += ',';
    out += column_->opening;
    if (text == nullptr)
      out += "null";
    else if (is_read_)
      append_value(out, *column_, read(text), options);
    else
      append_string(out, text);
    out += '}';
  }

 private:
  Datum read(char* text) {
    const pg::Swap<bool> nulls(Array_nulls, true);
    std::optional<rows::ReadingSettings> settings;
    if (has_money_) settings.emplace();
    return PG(InputFunctionCall(&input_, text, parameter_, -1));
  }

  Column* column_;
  std::size_t position_;
  bool is_read_ = false;
  bool has_money_ = false;
  FmgrInfo input_{};
  Oid parameter_ = InvalidOid;
};

}  // namespace

void for_each_sent_row(DecodedTable& table, TupleDesc shape, const core::Strings& columns, std::string& batch,
                       const Options& options, const std::function<void(const std::string&)>& send) {
  const ExactValues exact;
  std::vector<SentColumn> sent;
  for (Column& column : table.columns)
    if (const auto found = std::ranges::find(columns, NameStr(TupleDescAttr(shape, column.index)->attname));
        found != columns.end())
      sent.emplace_back(column, found - columns.begin());
  const core::CopyValues texts = core::split_copy_text(batch, columns.size());
  std::string members;
  for (std::size_t row = 0; row < texts.rows; row++) {
    const pg::Scratch memory;
    members = table.name + ",\"columns\":[";
    for (SentColumn& column : sent) column.append(members, texts.values.data() + row * columns.size(), options);
    send(members += ']');
  }
}

void append_row(std::string& out, DecodedTable& table, TupleDesc shape, HeapTuple old_row, HeapTuple new_row,
                const Options& options) {
  const ExactValues exact;
  out += table.name;
  if (new_row != nullptr) append_columns(out, table, Values(new_row, shape), false, options);
  if (old_row != nullptr && table.has_identity) append_columns(out, table, Values(old_row, shape), true, options);
}

}  // namespace ddlrepl::plugin
