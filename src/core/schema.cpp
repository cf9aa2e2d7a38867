#include "core/schema.hpp"

#include <algorithm>
#include <tuple>

namespace ddlrepl::core {

std::string SchemaObject::operator[](const std::string& property) const {
  const auto found = properties.find(property);
  return found == properties.end() ? "" : found->second;
}

void SchemaObject::set_grants(std::vector<Grant> all) {
  const auto key = [](const Grant& grant) { return std::tie(grant.grantee, grant.privilege, grant.grantor); };
  std::ranges::sort(all, {}, [&](const Grant& grant) { return std::pair(key(grant), !grant.is_grantable); });
  const auto same = [&](const Grant& a, const Grant& b) { return key(a) == key(b); };
  all.erase(std::unique(all.begin(), all.end(), same), all.end());
  grants = std::move(all);
  for (std::size_t i = 0; i < grants.size(); i++) {
    const Grant& grant = grants[i];
    const bool continues = i > 0 && grants[i - 1].grantee == grant.grantee;
    properties[property::kPrivileges] += (continues ? ", " : (i > 0 ? "; " : "") + grant.grantee + ": ") +
                                         grant.privilege + (grant.is_grantable ? " WITH GRANT OPTION" : "") +
                                         (grant.grantor.empty() ? "" : " BY " + grant.grantor);
  }
}

void leave_bare(Properties& column) {
  const bool is_generated = column.contains("generated") || column.contains("generation");
  for (const char* name : {"not null", property::kNullability, property::kIdentity}) column.erase(name);
  if (!is_generated) column.erase(property::kDefault);
}

Strings elements_of(const std::string& array) {
  Strings elements(array.size() > 2 ? 1 : 0);
  bool is_quoted = false;
  for (std::size_t i = 1; i + 1 < array.size(); i++) {
    if (array[i] == '"')
      is_quoted = !is_quoted;
    else if (array[i] == ',' && !is_quoted)
      elements.emplace_back();
    else
      elements.back() += array[i] == '\\' ? array[++i] : array[i];
  }
  return elements;
}

std::vector<std::pair<std::string, std::string>> options_in(const std::string& array) {
  std::vector<std::pair<std::string, std::string>> options;
  for (const std::string& option : elements_of(array)) {
    const std::string name = option.substr(0, option.find('='));
    if (name != "pg_attver") options.emplace_back(name, option.substr(std::min(name.size() + 1, option.size())));
  }
  return options;
}

}  // namespace ddlrepl::core
