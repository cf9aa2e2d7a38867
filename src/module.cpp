// Loading the library.

#include "babelfish/tsql_dialect.hpp"
#include "capture/hooks.hpp"
#include "capture/preload.hpp"
#include "fence/fence.hpp"
#include "pg/giving_way.hpp"
#include "pg/hooks.hpp"
#include "replay/trigger.hpp"
#include "rows/settings.hpp"
#include "subscription/commits.hpp"
#include "subscription/key_sequences.hpp"
#include "subscription/slot_watch.hpp"

extern "C" {
#pragma GCC visibility push(default)
PG_MODULE_MAGIC;
void _PG_init(void);
#pragma GCC visibility pop
}

void _PG_init(void) {
  using namespace ddlrepl;
  pg::install_hooks();
  pg::install_giving_way();
  capture::note_shared_preload(process_shared_preload_libraries_in_progress);
  babelfish::initialize();
  capture::initialize();
  replay::initialize();
  subscription::watch_commits();
  subscription::watch_slots();
  rows::define_settings();
  subscription::advance_key_sequences_at_commit();
  fence::install_fence();
  fence::install_fence_signal();
}
