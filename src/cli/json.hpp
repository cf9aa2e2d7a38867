// The output of --json.
#pragma once

#include "core/json_fields.hpp"
#include "core/json_text.hpp"

namespace ddlrepl::cli {

// An object with two members: `verdict`, which is true if there are no items, and `list`, with one item on each line.
template <class Item>
std::string json_report(const std::string& verdict, const std::string& list, const std::vector<Item>& items) {
  std::string out = "{\"" + verdict + "\": " + (items.empty() ? "true" : "false") + ", \"" + list + "\": [";
  for (const Item& item : items) {
    out += &item == &items.front() ? "\n  " : ",\n  ";
    core::append_json(out, core::json::write(item), {.append_string = core::append_ascii_json_string, .space = " "});
  }
  return out + (items.empty() ? "]}\n" : "\n]}\n");
}

}  // namespace ddlrepl::cli
