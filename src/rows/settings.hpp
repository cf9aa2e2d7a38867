// The settings that govern which rows a publisher sends.
#pragma once

#include "pg/error.hpp"

namespace ddlrepl::rows {

void define_settings();

bool sends_view_rows();

bool has_resend_limit();
bool exceeds_resend_limit(int64 bytes);

// Fails if that much is more than ddlrepl.max_resend_size allows. `relation` is one of those whose rows would be sent.
void check_resend_limit(int64 bytes, Oid relation, const std::string& reason);

}  // namespace ddlrepl::rows
