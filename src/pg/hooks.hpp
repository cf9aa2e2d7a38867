// The server's hooks, and who listens to them.
#pragma once

#include "pg/error.hpp"

extern "C" {
#include "catalog/objectaccess.h"
#include "tcop/utility.h"
}

namespace ddlrepl::pg {

// A utility statement on its way to the server.
struct Utility {
  PlannedStmt* planned;
  const char* source;
  bool read_only_tree;
  ProcessUtilityContext context;
  ParamListInfo parameters;
  QueryEnvironment* environment;
  DestReceiver* destination;
  QueryCompletion* completion;
  ProcessUtility_hook_type next;

  void run() const;  // a plain server call: guard it
};

// Called by the server, so an entry.
using UtilityListener = void (*)(const Utility&);

void install_hooks(UtilityListener listener);

// Puts the utility hook in front of those that were installed after it.
void become_outermost_hook();

// Hears what the server does to objects and tables. Only the newest watcher hears.
class Watcher {
 public:
  Watcher();
  virtual ~Watcher();
  Watcher(const Watcher&) = delete;
  virtual void on_object(ObjectAccessType /*access*/, const ObjectAddress& /*object*/) {}
  virtual void on_call(Oid /*function*/) {}  // an expression that calls it is about to be evaluated
  virtual void on_write(Oid /*table*/) {}    // a query is about to change its rows
};

// While this lives, statements are ddlrepl's own or replayed: they are not captured, and fire no event trigger.
class OwnWork : public Watcher {
 public:
  OwnWork();
  ~OwnWork() override;
  static bool active();
};

}  // namespace ddlrepl::pg
