// The settings that can change what a statement means.
#pragma once

#include <array>

namespace ddlrepl::core {

struct Setting {
  const char* name;
  const char* implied;          // its value in an event that does not list it; part of the format
  bool affects_output = false;  // It changes how the catalogs print a constant.
};

inline constexpr std::array<Setting, 23> kSettings{{
    // how literals are read
    {"DateStyle", "ISO, MDY", true},
    {"IntervalStyle", "postgres", true},
    {"TimeZone", "UTC", true},
    {"timezone_abbreviations", "Default"},
    {"standard_conforming_strings", "on", true},
    {"backslash_quote", "safe_encoding"},
    {"array_nulls", "on"},
    {"lc_monetary", "C", true},
    {"xmloption", "content"},
    // how values are converted, in a type change or a materialized view
    {"bytea_output", "hex", true},
    {"extra_float_digits", "1", true},
    {"lc_numeric", "C"},
    {"lc_time", "C"},
    {"xmlbinary", "base64"},
    {"quote_all_identifiers", "off"},
    {"default_text_search_config", "pg_catalog.english"},
    // what a statement does, or may do
    {"transform_null_equals", "off"},
    {"check_function_bodies", "on"},
    {"default_tablespace", ""},
    {"default_table_access_method", "heap"},
    {"allow_system_table_mods", "off"},
    {"createrole_self_grant", ""},
    {"icu_validation_level", "warning"},
}};

}  // namespace ddlrepl::core
