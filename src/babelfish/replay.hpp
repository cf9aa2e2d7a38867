#pragma once

#include "pg/session.hpp"
#include "core/event.hpp"

namespace ddlrepl::babelfish {

class Session {
 public:
  Session(const core::Event& event, core::Language language, Oid) {
    if (event.dialect != core::Dialect::postgres || language > core::Language::qualified)
      pg::fail({ERRCODE_FEATURE_NOT_SUPPORTED, "cannot replay T-SQL on a subscriber without Babelfish"});
  }
  void set_dialect(pg::Settings&) const {}
  void run(const core::Step&, Oid) const {}
  bool changes_roles(Node*) const { return false; }
  void prepare(Node*) const {}
};

}  // namespace ddlrepl::babelfish
