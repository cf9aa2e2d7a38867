#include "babelfish/settings.hpp"

#include "babelfish/server.hpp"
#include "pg/compat.hpp"
#include "pg/internals.hpp"
#include "pg/session.hpp"

extern "C" {
#include "utils/guc_tables.h"
}

namespace ddlrepl::babelfish {
namespace {

constexpr std::array kSetOptions{"babelfishpg_tsql.ansi_null_dflt_off",
                                 "babelfishpg_tsql.ansi_null_dflt_on",
                                 "babelfishpg_tsql.ansi_nulls",
                                 "babelfishpg_tsql.ansi_padding",
                                 "babelfishpg_tsql.ansi_warnings",
                                 "babelfishpg_tsql.arithabort",
                                 "babelfishpg_tsql.concat_null_yields_null",
                                 kFirstDay,
                                 "babelfishpg_tsql.enable_tsql_information_schema",
                                 "babelfishpg_tsql.language",
                                 "babelfishpg_tsql.numeric_roundabort",
                                 "babelfishpg_tsql.quoted_identifier"};

// Call this only once Babelfish has been loaded.
const std::vector<config_enum*>& escape_hatches() {
  static const auto* hatches = [] {
    auto* found = new std::vector<config_enum*>;
    for (auto* setting : pg::items<config_generic>(PG(pg::compat::all_settings())))
      if (setting->vartype == PGC_ENUM && pg::str(setting->name).starts_with("babelfishpg_tsql.escape_hatch_"))
        found->push_back(reinterpret_cast<config_enum*>(setting));
    return found;
  }();
  return *hatches;
}

config_generic* find_setting(const char* name, config_type type) {
  const auto settings = pg::items<config_generic>(PG(pg::compat::all_settings()));
  const auto found =
      std::ranges::find_if(settings, [&](const auto* setting) { return strcmp(setting->name, name) == 0; });
  pg::require_internals(found != settings.end() && (*found)->vartype == type,
                        std::string("it keeps ") + name + " in another way");
  return *found;
}

}  // namespace

int& first_day_of_week() {
  static int* const variable = reinterpret_cast<config_int*>(find_setting(kFirstDay, PGC_INT))->variable;
  return *variable;
}

bool& quotes_identifiers() {
  static bool* const variable = reinterpret_cast<config_bool*>(find_setting(kQuotedIdentifier, PGC_BOOL))->variable;
  return *variable;
}

OpenEscapeHatches::OpenEscapeHatches() {
  for (config_enum* hatch : escape_hatches())
    for (const config_enum_entry* option = hatch->options; option->name != nullptr; option++)
      if (strcmp(option->name, "ignore") == 0) before_[hatch->variable] = std::exchange(*hatch->variable, option->val);
}

OpenEscapeHatches::~OpenEscapeHatches() {
  for (const auto& [variable, value] : before_) *variable = value;
}

void add_tsql_settings(SettingValues& settings) {
  for (const char* name : kSetOptions)
    if (const auto value = pg::setting(name)) settings[name] = *value;
  for (config_enum* hatch : escape_hatches())
    if (*hatch->variable != hatch->boot_val)
      settings[hatch->gen.name] = PG(config_enum_lookup_by_value(hatch, *hatch->variable));
}

SettingValues escape_hatches_to_reset(const SettingValues& listed) {
  SettingValues built_in;
  for (config_enum* hatch : escape_hatches())
    if (*hatch->variable != hatch->boot_val && !listed.contains(hatch->gen.name))
      built_in[hatch->gen.name] = PG(config_enum_lookup_by_value(hatch, hatch->boot_val));
  return built_in;
}

}  // namespace ddlrepl::babelfish
