// Telling whether a collation or a time zone works alike on two servers, by running the same query on both.
#pragma once

#include "core/names.hpp"

namespace ddlrepl::core {

inline constexpr const char* kCureForLocale =
    "Give this database the publisher's locale and encoding, or have the column name a collation that both nodes have.";
inline constexpr const char* kCureForZone =
    "Give both servers the same time zone data, and the same setting of timezone_abbreviations.";

inline constexpr const char* kShowsItsWriter = "it goes by current_user, which need not be the table's owner";
inline constexpr const char* kCureForUnreliableColumn =
    "For equal values, fill a plain column from a trigger on the publisher.  If a function only goes by a setting, "
    "giving it a SET clause there is enough.";

inline constexpr const char* kAnyZone = "a time zone that a row may name";

// What an expression takes from a collation. The last two include the first.
enum class LocaleAspect { encoding, characters, order };

// Whether a word of SQL, in lower case, may be a built-in function that goes by the classes or the case of characters.
bool names_work_on_characters(const std::string& word);

LocaleAspect aspect_of_built_in(const std::string& function, bool is_deterministic);

// The name of the collation is ready for SQL.
std::string locale_sample_query(const std::string& collation, LocaleAspect aspect, bool is_deterministic);

// Each zone's name or abbreviation, with a digest of its rules. It is coarser than the sample of one zone.
std::string all_zones_sample_query();

// The zone's name is a string constant of SQL.
std::string zone_sample_query(const std::string& zone);

// A row's last field is a digest, and any before it is a name. A name that only one node knows makes no difference,
// since it fails on the other.
bool samples_agree(const std::vector<Strings>& theirs, const std::vector<Strings>& ours);

}  // namespace ddlrepl::core
