#include <array>

#include "capture/custom_settings.hpp"

#include "pg/compat.hpp"
#include "pg/hooks.hpp"
#include "pg/relations.hpp"
#include "pg/session.hpp"

extern "C" {
#include "utils/fmgroids.h"
}

namespace ddlrepl::capture {
namespace {

// The server has no hook for reading a setting, but current_setting() calls a setting's own function to show it. That
// function takes no argument, so each watched setting needs one of its own.
constexpr std::size_t kMostWatched = 128;

struct Watched {
  const char* name = nullptr;
  uint64 last_read = 0;
};

std::array<Watched, kMostWatched> watched;
std::size_t watched_count = 0;
uint64 reads = 0;

template <std::size_t index>
const char* show() {
  watched[index].last_read = ++reads;
  const char* value = GetConfigOption(watched[index].name, true, false);
  return value == nullptr ? "" : value;
}

template <std::size_t... index>
constexpr std::array<GucShowHook, kMostWatched> show_functions(std::index_sequence<index...>) {
  return {show<index>...};
}

// A setting stays watched for the rest of the session.
void watch_new_settings() {
  constexpr auto kShow = show_functions(std::make_index_sequence<kMostWatched>());
  for (config_generic* record : pg::items<config_generic>(PG(pg::compat::all_settings()))) {
    if ((record->flags & GUC_CUSTOM_PLACEHOLDER) == 0 || watched_count == kMostWatched) continue;
    if (pg::show_setting_with(record, kShow.at(watched_count)))
      watched.at(watched_count++).name = PG(MemoryContextStrdup(TopMemoryContext, record->name));
  }
}

// An interpreter may have prepared its call of current_setting() long ago, and then nobody is told of that call.
bool may_read_settings(Oid function) {
  if (function < FirstNormalObjectId)
    return function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL;
  const auto* routine = pg::cached<Form_pg_proc>(PROCOID, function);
  return routine == nullptr || routine->prolang != ClanguageId;
}

}  // namespace

CustomSettings::CustomSettings() : reads_before_(reads) {}

void CustomSettings::before_call(Oid function) {
  if (is_watching_ || !may_read_settings(function)) return;
  is_watching_ = true;
  watch_new_settings();
}

void CustomSettings::add_to(std::map<std::string, std::string>& settings) const {
  for (std::size_t i = 0; i < watched_count; i++)
    if (watched.at(i).last_read > reads_before_)
      settings[watched.at(i).name] = pg::setting(watched.at(i).name).value_or("");
}

}  // namespace ddlrepl::capture
