// Errors in both directions. ereport(ERROR) jumps over destructors and an exception must not unwind through C
// frames, so every call into the server is guarded and every call from it is an entry.
#pragma once

#include "pg/server.hpp"

namespace ddlrepl::pg {

// A server error, whole.
class Error : public std::exception {
 public:
  Error();  // takes over the error that the server is raising
  const char* what() const noexcept override { return data_->message; }
  const ErrorData& data() const { return *data_; }
  void add_context(const std::string& line);
  void set_hint(const std::string& hint);
  void end_process() { data_->elevel = FATAL; }
  ErrorData* hand_back();  // to be raised again; the server frees it

 private:
  std::shared_ptr<MemoryContext> memory_;
  ErrorData* data_;
};

struct Message {
  int sqlstate;
  std::string text;
  std::string hint{};
  std::string detail{};
};

[[noreturn]] void fail(const Message& message);
void report(int level, const Message& message);  // below ERROR

// A name between double quotes, as messages show it.
inline std::string quoted(const std::string& name) { return '"' + name + '"'; }

// While an error travels up, the coming abort releases locks, scans, settings and the role.
inline bool unwinding() { return std::uncaught_exceptions() > 0; }

namespace detail {
void run_guarded(void (*body)(void*), void* argument);
void run_entry(void (*body)(void*), void* argument);

template <class F>
auto through(void (*runner)(void (*)(void*), void*), F& body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    runner([](void* f) { (*static_cast<F*>(f))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>, "an error would jump over the destructor");
    Result result{};
    auto keep = [&] { result = body(); };
    through(runner, keep);
    return result;
  }
}
}  // namespace detail

// Runs server code and throws its error as Error. No object with a destructor may live in the body.
template <class F>
auto guarded(F body) {
  return detail::through(detail::run_guarded, body);
}

// Runs C++ for the server and raises its exception as a server error. The caller holds no object with a destructor.
template <class F>
auto entry(F body) {
  return detail::through(detail::run_entry, body);
}

}  // namespace ddlrepl::pg

// One guarded call.
#define PG(...) ::ddlrepl::pg::guarded([&] { return __VA_ARGS__; })

// Defines the SQL-callable function `name`; the braces that follow are its body, which sees `fcinfo`.
#define SQL_FUNCTION(name)                                                             \
  static Datum name##_body(FunctionCallInfo fcinfo);                                   \
  extern "C" {                                                                         \
  __attribute__((visibility("default"))) Datum name(PG_FUNCTION_ARGS);                 \
  __attribute__((visibility("default"))) const Pg_finfo_record* pg_finfo_##name(void); \
  PG_FUNCTION_INFO_V1(name);                                                           \
  Datum name(PG_FUNCTION_ARGS) {                                                       \
    return ::ddlrepl::pg::entry([&] { return name##_body(fcinfo); });                  \
  }                                                                                    \
  }                                                                                    \
  static Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
