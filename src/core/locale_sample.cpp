#include "core/locale_sample.hpp"

#include <algorithm>

namespace ddlrepl::core {
namespace {

// Parts of the names of built-in functions.
constexpr std::string_view kOnCharacters[] = {"upper", "lower",     "initcap",  "casefold", "iclike",   "icnlike",
                                              "regex", "substring", "tsvector", "tsquery",  "headline", "ilike"};
constexpr std::string_view kOrderingEnds[] = {"lt", "le", "gt", "ge", "cmp", "larger", "smaller"};

}  // namespace

bool names_work_on_characters(const std::string& word) {
  return std::ranges::any_of(kOnCharacters,
                             [&](std::string_view part) { return word.find(part) != std::string::npos; });
}

LocaleAspect aspect_of_built_in(const std::string& function, bool is_deterministic) {
  const auto is_end = [&](std::string_view end) { return function.ends_with(end); };
  if (names_work_on_characters(function)) return LocaleAspect::characters;
  return std::ranges::any_of(kOrderingEnds, is_end) || !is_deterministic ? LocaleAspect::order : LocaleAspect::encoding;
}

// The sample has the alphabets that have capital letters, and some pairs that languages sort in their own ways.
std::string locale_sample_query(const std::string& collation, LocaleAspect aspect, bool is_deterministic) {
  if (aspect == LocaleAspect::encoding) return "SELECT getdatabaseencoding()::text";
  const std::string classes = is_deterministic ? ", s ~ '[[:alpha:]]', s ~ '[[:digit:]]', s ~ '[[:space:]]'" : "";
  const std::string result = aspect == LocaleAspect::order
                                 ? "string_agg(s || place, '' ORDER BY s, s COLLATE \"C\")"
                                 : "string_agg(concat(upper(s), lower(s)" + classes + "), '' ORDER BY s COLLATE \"C\")";
  return "SELECT md5(getdatabaseencoding() || " + result + ") FROM (SELECT s, " +
         (aspect == LocaleAspect::order ? "rank() OVER (ORDER BY s)" : "0") + " AS place FROM (SELECT s COLLATE " +
         collation +
         R"( AS s FROM (
           SELECT chr(n) FROM generate_series(1, CASE WHEN getdatabaseencoding() = 'UTF8' THEN 9471
             WHEN pg_encoding_max_length(pg_char_to_encoding(getdatabaseencoding())) = 1 THEN 255 ELSE 127 END) n
           UNION ALL SELECT unnest('{aa,ab,Ab,a b,a-b,a c,a2,a10,ch,cz,ll,lz}'::text[])) plain (s)) collated) sample)";
}

// Rules mostly change by whole weeks, and for recent years.
std::string all_zones_sample_query() {
  return R"(
    SELECT name, (SELECT sum(hashint8(date_part('epoch', timezone(name, to_timestamp(n)))::bigint))::text
                  FROM generate_series(1262304000, 2145830400, 604800) n)
    FROM pg_timezone_names WHERE name ~ '^[A-Z]\w+/'
    UNION ALL
    SELECT abbrev, date_part('epoch', utc_offset)::text FROM pg_timezone_abbrevs)";
}

// The sample has each day from 1970 to 2037. Builds of the same rules disagree about earlier years.
std::string zone_sample_query(const std::string& zone) {
  return "SELECT md5(string_agg(extract(epoch FROM timezone(" + zone +
         ", to_timestamp(n)))::bigint::text, ' ' ORDER BY n)) FROM generate_series(0, 2145830400, 86400) n";
}

bool samples_agree(const std::vector<Strings>& theirs, const std::vector<Strings>& ours) {
  const auto name_of = [](const Strings& row) { return row.size() > 1 ? row.front() : ""; };
  std::map<std::string, std::string> digests;
  for (const Strings& row : theirs) digests[name_of(row)] = row.back();
  return std::ranges::all_of(ours, [&](const Strings& row) {
    return !digests.contains(name_of(row)) || digests.at(name_of(row)) == row.back();
  });
}

}  // namespace ddlrepl::core
