// A SMALLDATETIME that comes from a number or from arithmetic holds seconds, which the type's input function rounds.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::babelfish {

// The OID of SMALLDATETIME if `type` is that or an alias of it, and otherwise InvalidOid.
Oid small_datetime_under(Oid type);

// While this lives, the type's text is read as a timestamp's is, which is how it was written.
class UnroundedInput {
 public:
  explicit UnroundedInput(Oid small_datetime);
  ~UnroundedInput();
  UnroundedInput(const UnroundedInput&) = delete;
};

}  // namespace ddlrepl::babelfish
