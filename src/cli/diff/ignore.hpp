// --ignore: objects that are meant to differ.
#pragma once

#include "cli/options.hpp"

namespace ddlrepl::cli::diff {

// Shell patterns, matched without regard to case or double quotes.
class IgnorePatterns {
 public:
  explicit IgnorePatterns(const Strings& patterns);

  // Whether a pattern matches the object's identity, with or without its type before it and its schema, or matches the
  // schema or relation that it belongs to. Those two are empty if it has none.
  bool matches(const std::string& type, const std::string& identity, const std::string& schema,
               const std::string& relation) const;

 private:
  bool matches_text(const std::string& text) const;

  Strings patterns_;
};

}  // namespace ddlrepl::cli::diff
