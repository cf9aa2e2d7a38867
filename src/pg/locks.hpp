// Taking locks that the server would not take, without making another session the victim of a deadlock.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace ddlrepl::pg {

struct Lock {
  LOCKTAG tag;
  LOCKMODE mode;
};

Lock relation_lock(Oid relation, LOCKMODE mode);

// `object.objectSubId` must not be zero, which is what the server's own locks on objects have.
Lock object_lock(const ObjectAddress& object, LOCKMODE mode);

// Takes all the locks that `wanted` returns, until the transaction ends. While it waits for one it holds none of the
// others. It asks again whenever the catalogs may have changed. Returns the number of locks that were not held before.
std::size_t acquire_together(const std::function<std::vector<Lock>()>& wanted);

}  // namespace ddlrepl::pg
