#include "pg/compat_settings.hpp"

extern "C" {
#include "utils/guc_tables.h"
}

namespace ddlrepl::pg::compat {

#if PG_VERSION_NUM >= 160000

const char* provisional_name(const char* name) { return name; }

void rename_setting(const char*, const char*) {}

#else

// If the name has been used already, the setting takes the place of its placeholder, and nothing is sorted.
const char* provisional_name(const char* name) {
  return (GetConfigOptionFlags(name, true) & GUC_CUSTOM_PLACEHOLDER) != 0 ? name : "~ddlrepl";
}

void rename_setting(const char* provisional, const char* name) {
  config_generic** const begin = get_guc_variables();
  config_generic** const end = begin + GetNumConfigOptions();
  config_generic** added = end - 1;
  while (strcmp((*added)->name, provisional) != 0) added--;
  (*added)->name = name;
  // For ddlrepl's names, which are in lower-case ASCII, this is the order of the server's guc_name_compare.
  const auto comes_before = [&](const config_generic* other) {
    const char *a = other->name, *b = name;
    while (*b != '\0' && static_cast<char>(pg_ascii_tolower(*a)) == *b) a++, b++;
    return static_cast<char>(pg_ascii_tolower(*a)) < *b;
  };
  std::rotate(std::partition_point(begin, added, comes_before), added, added + 1);
}

#endif

}  // namespace ddlrepl::pg::compat
