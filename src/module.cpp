// Loading the library.

#include "babelfish/server.hpp"
#include "fence/fence.hpp"
#include "capture/hooks.hpp"
#include "capture/preload.hpp"
#include "replay/trigger.hpp"
#include "rows/settings.hpp"
#include "subscription/commits.hpp"
#include "subscription/key_sequences.hpp"
#include "subscription/slot_watch.hpp"
#include "babelfish/translate/changes.hpp"
#include "babelfish/translate/sender.hpp"
#include "babelfish/translate/subscriber.hpp"

extern "C" {
#include "utils/guc.h"

#pragma GCC visibility push(default)
PG_MODULE_MAGIC;
void _PG_init(void);
#pragma GCC visibility pop
}

void _PG_init(void) {
  using namespace ddlrepl;
  capture::note_shared_preload(process_shared_preload_libraries_in_progress);
  babelfish::initialize();
  capture::initialize();
  replay::initialize();
  subscription::watch_commits();
  subscription::watch_slots();
  rows::define_settings();
  subscription::advance_key_sequences_at_commit();
  translate::initialize();
  translate::watch_senders();
  translate::watch_workers();
  pg::install_hooks(capture::on_utility);
  fence::install_fence();  // Its hooks must be the first to run, and so are installed last.
  fence::install_fence_signal();
}
