// Prints all that the command's reader finds in a database, as JSON. The first line lists the model's properties. Each
// further line has an object's type and identity, and then the name and the value of each of its properties.
#include <iostream>

#include "cli/diff/reader.hpp"
#include "core/json_text.hpp"

using namespace ddlrepl;

namespace {

void print_line(const core::Strings& texts) {
  std::string line;
  for (const std::string& text : texts) core::append_json_string(line += line.empty() ? '[' : ',', text);
  std::cout << line << "]\n";
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return 2;
  cli::Connection connection(PQconnectdb(arguments[1]), "database");
  connection.query("SET search_path = pg_catalog; SET TimeZone = UTC; SET DateStyle = ISO; SET lc_monetary = 'C'");
  core::Strings properties;
  for (const core::ObjectKind& kind : core::object_kinds(connection.major()))
    for (const core::Property& property : kind.properties) properties.push_back(property.name);
  print_line(properties);
  const cli::diff::Reading reading{.other_major = connection.major(), .use = core::kForAll, .is_pretty = false};
  for (const auto& [name, object] : cli::diff::read_schema(connection, reading).objects) {
    core::Strings texts{name.type, name.identity};
    for (const auto& [property, value] : object.properties) texts.insert(texts.end(), {property, value});
    print_line(texts);
  }
}
