// A SMALLDATETIME that comes from a number or from arithmetic holds seconds, which the type's input function rounds.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "utils/catcache.h"
}

namespace ddlrepl::babelfish {

// The OID of SMALLDATETIME if `type` is that or an alias of it, and otherwise InvalidOid.
Oid small_datetime_under(Oid type);

// While this lives, the type's text is read as a timestamp's is, which is how it was written. Only this process's
// cached copy of the type's row changes.
class UnroundedInput {
 public:
  explicit UnroundedInput(Oid small_datetime);
  ~UnroundedInput();
  UnroundedInput(const UnroundedInput&) = delete;

 private:
  CatCTup* entry_;
  Oid own_input_;
};

}  // namespace ddlrepl::babelfish
