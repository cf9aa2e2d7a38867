// Writers that lock two tables in both orders never leave both free, and a statement that keeps one while it waits for
// the other deadlocks with them. Such a statement asks them to give way: each rests for a moment after its commit, when
// it holds no lock. Nothing relies on that, since the statement still takes its locks.
#pragma once

#include "pg/locks.hpp"

namespace ddlrepl::pg {

// `reach_writers` is called before a table's writers are asked, and makes sure that they can hear it.
void install_giving_way(void (*reach_writers)(Oid table));

// The request lasts as long as this object.
class RequestToGiveWay {
 public:
  RequestToGiveWay() = default;
  ~RequestToGiveWay();
  RequestToGiveWay(const RequestToGiveWay&) = delete;

  // Call this before each wait for a table. The longer the waits have lasted, the longer those tables' writers rest.
  void before_waiting_for(Oid table);

 private:
  void withdraw();

  std::set<Oid> tables_;
  std::set<Oid> reached_;
  int waits_ = 0;
  TimestampTz first_wait_ = 0;
  std::vector<LOCKTAG> held_;
};

}  // namespace ddlrepl::pg
