#include "cli/follow/statement.hpp"

#include <cctype>

namespace ddlrepl::cli::follow {
namespace {

// No date or time is longer, even as a range.
constexpr std::size_t kLongestTime = 100;

// The string with other text in the place of each word that names a moment.
std::string with_moments(const std::string& text, const std::function<std::string(const std::string&)>& replacement) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::string word;
    const std::size_t start = at;
    for (; at < text.size() && std::isalpha(static_cast<unsigned char>(text[at])) != 0; at++)
      word += static_cast<char>(std::tolower(static_cast<unsigned char>(text[at])));
    if (word.empty()) at++;
    const bool is_moment = core::contains({"now", "today", "tomorrow", "yesterday"}, word) && text[at] != '(';
    result += is_moment ? replacement(word) : text.substr(start, at - start);
  }
  return result;
}

// Only the server knows which type a string gets. So the statement is tried with one that no date or time can be.
bool is_read_as_time(Workplace& place, const std::string& author, const SqlWords& words, std::size_t at) {
  const std::string nonsense = with_moments(words.string(at), [](const std::string&) { return "never"; });
  const std::string query =
      place.authors.query_for(author, core::edited(words.text(), {{words.span(at), quoted_string(nonsense)}}));
  Connection& target = place.target.direct();
  bool is_time = false;
  target.query("SAVEPOINT trial");
  try {
    target.query(query);
  } catch (const CommandFailure& failure) {
    // A statement that has not got its lock says nothing.
    if (core::contains({"", "55P03", "40P01", "57014"}, failure.first().sqlstate)) throw;
    is_time = failure.first().sqlstate == "22007";
  }
  target.query("ROLLBACK TO trial; RELEASE trial");
  return is_time;
}

std::string moment(Connection& target, std::int64_t microseconds, const std::string& word) {
  constexpr std::int64_t kSecondsUntil2000 = 946'684'800;
  const std::string now =
      "pg_catalog.to_timestamp(" + std::to_string(microseconds + kSecondsUntil2000 * 1'000'000) + "e-6)";
  if (word == "now") return target.value("SELECT pg_catalog.to_char(" + now + ", 'YYYY-MM-DD\"T\"HH24:MI:SS.USOF')");
  const char* days = word == "today" ? "0" : word == "tomorrow" ? "1" : "-1";
  return target.value("SELECT pg_catalog.to_char(" + now + "::pg_catalog.date OPERATOR(pg_catalog.+) " + days +
                      ", 'YYYY-MM-DD')");
}

}  // namespace

std::string with_publishers_clock(Workplace& place, const core::Event& event, const std::string& author,
                                  const std::string& sql) {
  const SqlWords words(sql, has_conforming_strings(event));
  if (!words.is_any(0, "create alter")) return sql;
  std::vector<core::Edit> edits;
  for (std::size_t at = 0; at < words.size(); at++) {
    if (!words.is_plain_string(at) || words.written(at).size() > kLongestTime) continue;
    const std::string text = words.string(at);
    if (with_moments(text, [](const std::string&) { return ""; }) == text || !is_read_as_time(place, author, words, at))
      continue;
    edits.push_back({words.span(at), quoted_string(with_moments(text, [&](const std::string& word) {
                       return moment(place.target.direct(), event.context.transaction_start, word);
                     }))});
  }
  return core::edited(sql, edits);
}

}  // namespace ddlrepl::cli::follow
