// Loading the library.

#include "babelfish/tsql_dialect.hpp"
#include "capture/busy_writers.hpp"
#include "capture/hooks.hpp"
#include "capture/preload.hpp"
#include "fence/fence.hpp"
#include "pg/applied_rows.hpp"
#include "pg/giving_way.hpp"
#include "pg/hooks.hpp"
#include "pg/wal_sender.hpp"
#include "replay/trigger.hpp"
#include "rows/settings.hpp"
#include "subscription/commits.hpp"
#include "subscription/identical_rows.hpp"
#include "subscription/key_sequences.hpp"
#include "subscription/keyless_search.hpp"
#include "subscription/loaders.hpp"
#include "subscription/owners_code.hpp"
#include "subscription/slot_watch.hpp"
#include "subscription/unreliable_columns.hpp"
#include "subscription/value_styles.hpp"

extern "C" {
#pragma GCC visibility push(default)
PG_MODULE_MAGIC;
void _PG_init(void);
#pragma GCC visibility pop
}

void _PG_init(void) {
  using namespace ddlrepl;
  pg::install_hooks();
  pg::install_giving_way(capture::load_library_in_writers_of);
  pg::watch_applied_rows();
  pg::watch_wal_sender();
  capture::note_shared_preload(process_shared_preload_libraries_in_progress);
  babelfish::initialize();
  capture::initialize();
  replay::initialize();
  subscription::match_identical_rows();
  subscription::mend_keyless_searches();
  subscription::read_values_as_printed();
  subscription::confine_owners_code();
  subscription::watch_for_loaders();
  subscription::watch_commits();
  subscription::watch_slots();
  rows::define_settings();
  subscription::define_trust_in_generated_columns();
  subscription::advance_key_sequences_at_commit();
  capture::define_preload_settings();
  fence::install_fence();
  fence::install_fence_signal();
}
