#include <dlfcn.h>

#include "babelfish/engine.hpp"

#include "pg/internals.hpp"

extern "C" {
#include "access/sysattr.h"
}

namespace ddlrepl::babelfish::engine {
namespace {

const char* first_missing = nullptr;

// Looks up something that storing rows needs, when the library is loaded.
template <class T>
T* find_needed(const char* name) noexcept {
  void* found = dlsym(RTLD_DEFAULT, name);
  if (found == nullptr && first_missing == nullptr) first_missing = name;
  return reinterpret_cast<T*>(found);
}

int* const current_dialect = find_needed<int>("sql_dialect");
auto* const forget_search_path = find_needed<void(int, void*)>("assign_sql_dialect");

// The first fields of Babelfish's PLtsql_protocol_plugin.
struct ProtocolPlugin {
  bool is_tds_client;
  bool* no_count;
  bool needs_logging;
  void (*send_info)(int number, int state, int severity, const char* text, int line);
};

}  // namespace

LookUpRelation* const look_up_relation_hook = find_needed<LookUpRelation>("relname_lookup_hook");
IsRowversion* const is_rowversion_hook = find_needed<IsRowversion>("is_tsql_rowversion_or_timestamp_datatype_hook");
ModifyRow* const modify_row_hook = find_needed<ModifyRow>("logicalrep_modify_slot_hook");
const AppliedChange* const applied_change = find_needed<AppliedChange>("apply_error_callback_arg");
CountCall* const count_call_hook = static_cast<CountCall*>(dlsym(RTLD_DEFAULT, "non_tsql_proc_entry_hook"));
SetSequence* const set_sequence_hook = static_cast<SetSequence*>(dlsym(RTLD_DEFAULT, "pltsql_setval_hook"));

const char* missing_export() { return first_missing; }

void require_exports() {
  if (first_missing != nullptr) pg::require_internals(false, std::string("it does not export ") + first_missing);
}

bool set_tsql_dialect(bool tsql) {
  const bool before = std::exchange(*current_dialect, tsql ? 1 : 0) == 1;
  forget_search_path(*current_dialect, nullptr);
  return before;
}

#if PG_VERSION_NUM >= 160000

Oid* search_index(LogicalRepRelMapEntry& table) { return &table.localindexoid; }

void mark_updated(EState* state, AttrNumber column) {
  Bitmapset*& columns = linitial_node(RTEPermissionInfo, state->es_rteperminfos)->updatedCols;
  columns = PG(bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber));
}

#else

Oid* search_index(LogicalRepRelMapEntry&) { return nullptr; }

void mark_updated(EState* state, AttrNumber column) {
  Bitmapset*& columns = linitial_node(RangeTblEntry, state->es_range_table)->updatedCols;
  columns = PG(bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber));
}

#endif

void send_info(const char* text) {
  const auto* plugin = static_cast<ProtocolPlugin*>(*PG(find_rendezvous_variable("PLtsql_protocol_plugin")));
  // If the field does not point into the TDS library, the struct has changed, and the warning goes only to the log.
  Dl_info place;
  if (plugin != nullptr && dladdr(reinterpret_cast<void*>(plugin->send_info), &place) != 0 &&
      pg::str(place.dli_fname).ends_with("babelfishpg_tds.so"))
    PG(plugin->send_info(0, 1, 0, text, 0));
}

}  // namespace ddlrepl::babelfish::engine
