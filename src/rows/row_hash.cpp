// ddlrepl.row_hash, with which the command compares rows without having them printed.
//
// Two lists of values of the same types get the same hash if each pair of values prints alike, and otherwise only by
// chance. The servers must agree in encoding, in byte order and in the settings that printing depends on.
#include "pg/error.hpp"

extern "C" {
#include "common/hashfn.h"
#include "utils/uuid.h"
}

namespace ddlrepl::rows {
namespace {

struct Argument {
  Oid type;
  FmgrInfo output;
};

Argument* arguments_of(FunctionCallInfo fcinfo) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr) {
    auto* arguments = static_cast<Argument*>(MemoryContextAlloc(function->fn_mcxt, sizeof(Argument) * PG_NARGS()));
    for (int i = 0; i < PG_NARGS(); i++) {
      Oid output = InvalidOid;
      bool is_varlena = false;
      arguments[i].type = get_fn_expr_argtype(function, i);
      getTypeOutputInfo(arguments[i].type, &output, &is_varlena);
      fmgr_info_cxt(output, &arguments[i].output, function->fn_mcxt);
    }
    function->fn_extra = arguments;
  }
  return static_cast<Argument*>(function->fn_extra);
}

uint64 hash_of(const void* bytes, std::size_t size, uint64 seed) {
  return hash_bytes_extended(static_cast<const unsigned char*>(bytes), static_cast<int>(size), seed);
}

// A step of SplitMix64, in which each bit changes half of the result's. It is much faster than hashing the bytes.
uint64 hash_of(int64 number, uint64 seed) {
  uint64 mixed = seed + static_cast<uint64>(number) + 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

// The types that are named here have exactly one stored form for each text. That is not so for a float, whose NaN has
// many, nor for a numeric, an enum or an array.
uint64 hash_of(Datum value, Argument& argument, uint64 seed) {
  switch (argument.type) {
    case BOOLOID:
      return hash_of(DatumGetBool(value) ? 1 : 0, seed);
    case INT2OID:
      return hash_of(DatumGetInt16(value), seed);
    case INT4OID:
    case DATEOID:
      return hash_of(DatumGetInt32(value), seed);
    case INT8OID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return hash_of(DatumGetInt64(value), seed);
    case UUIDOID:
      return hash_of(DatumGetUUIDP(value), UUID_LEN, seed);
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case BYTEAOID: {
      const varlena* whole = PG_DETOAST_DATUM_PACKED(value);
      return hash_of(VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole), seed);
    }
    default: {
      const char* printed = OutputFunctionCall(&argument.output, value);
      return hash_of(printed, strlen(printed), seed);
    }
  }
}

// The hash of each value is the seed of the next. A null is told from the empty string by another seed.
uint64 hash_of_arguments(FunctionCallInfo fcinfo) {
  Argument* arguments = arguments_of(fcinfo);
  uint64 hash = 0;
  for (int i = 0; i < PG_NARGS(); i++)
    hash = PG_ARGISNULL(i) ? hash_of("", 0, ~hash) : hash_of(PG_GETARG_DATUM(i), arguments[i], hash);
  return hash;
}

}  // namespace
}  // namespace ddlrepl::rows

SQL_FUNCTION(ddlrepl_row_hash) { return PG(UInt64GetDatum(ddlrepl::rows::hash_of_arguments(fcinfo))); }
