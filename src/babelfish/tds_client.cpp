#include "babelfish/tds_client.hpp"

#if __has_include(<sybdb.h>) && !defined(DDLREPL_WITHOUT_FREETDS)

#include <dlfcn.h>
#include <sybdb.h>

#include <cstring>
#include <memory>
#include <utility>

namespace ddlrepl::babelfish {
namespace {

constexpr int kLoginSeconds = 30;
constexpr int kWorstInformation = 10;  // A message of a higher severity is an error.

// DB-Library reports through handlers. Each of these keeps the first message.
std::string server_error;
std::string client_error;

int on_message(DBPROCESS*, DBINT, int, int severity, char* text, char*, char*, int) {
  if (severity > kWorstInformation && server_error.empty()) server_error = text;
  return 0;
}

int on_error(DBPROCESS*, int, int, int, char* text, char*) {
  if (client_error.empty() && text != nullptr) client_error = text;
  return INT_CANCEL;
}

void* symbol(const char* name) {
  static void* library = nullptr;
  if (library == nullptr) library = dlopen("libsybdb.so.5", RTLD_NOW | RTLD_LOCAL);
  void* found = library == nullptr ? nullptr : dlsym(library, name);
  if (found == nullptr) throw TdsError(TdsError::Kind::no_library, dlerror());
  return found;
}

#define FREETDS(function) reinterpret_cast<decltype(&(function))>(symbol(#function))

void start_library() {
  static bool started = false;
  if (started) return;
  FREETDS(dbinit)();
  FREETDS(dberrhandle)(on_error);
  FREETDS(dbmsghandle)(on_message);
  FREETDS(dbsetlogintime)(kLoginSeconds);
  started = true;
}

void forget_errors() {
  server_error.clear();
  client_error.clear();
}

[[noreturn]] void fail(bool connected) {
  throw TdsError(connected ? TdsError::Kind::refused : TdsError::Kind::connection,
                 server_error.empty() ? client_error : server_error);
}

}  // namespace

TdsConnection::TdsConnection(int port, const std::string& login, const std::string& password) {
  start_library();
  forget_errors();
  const std::unique_ptr<LOGINREC, void (*)(LOGINREC*)> request(FREETDS(dblogin)(), FREETDS(dbloginfree));
  if (request == nullptr) throw std::bad_alloc();
  for (const auto& [field, value] : {std::pair{DBSETUSER, login.c_str()},
                                     {DBSETPWD, password.c_str()},
                                     {DBSETAPP, "ddlrepl"},
                                     {DBSETCHARSET, "UTF-8"},
                                     {DBSETDBNAME, "master"}})
    FREETDS(dbsetlname)(request.get(), value, field);
  FREETDS(dbsetlversion)(request.get(), DBVERSION_74);
  process_ = FREETDS(tdsdbopen)(request.get(), ("127.0.0.1:" + std::to_string(port)).c_str(), 1);
  if (process_ == nullptr) fail(false);
  try {
    run("SELECT CAST(@@SPID AS INT)", [](int) {});
  } catch (const TdsError&) {
    FREETDS(dbclose)(static_cast<DBPROCESS*>(process_));
    fail(false);
  }
  backend_pid_ = last_integer_;
}

TdsConnection::~TdsConnection() { FREETDS(dbclose)(static_cast<DBPROCESS*>(process_)); }

void TdsConnection::run(const std::string& batch, const Wait& wait) {
  auto* process = static_cast<DBPROCESS*>(process_);
  forget_errors();
  if (FREETDS(dbcmd)(process, batch.c_str()) == FAIL || FREETDS(dbsqlsend)(process) == FAIL) fail(false);
  wait(FREETDS(dbiordesc)(process));
  bool succeeded = FREETDS(dbsqlok)(process) != FAIL;
  while (succeeded) {
    const RETCODE result = FREETDS(dbresults)(process);
    if (result == NO_MORE_RESULTS) break;
    succeeded = result != FAIL;
    while (succeeded && FREETDS(dbnextrow)(process) == REG_ROW)
      if (FREETDS(dbdatlen)(process, 1) == sizeof last_integer_)
        std::memcpy(&last_integer_, FREETDS(dbdata)(process, 1), sizeof last_integer_);
  }
  const bool connected = FREETDS(dbdead)(process) == FALSE;
  if (!succeeded || !connected || !server_error.empty()) fail(connected);
}

}  // namespace ddlrepl::babelfish

#else

namespace ddlrepl::babelfish {

TdsConnection::TdsConnection(int, const std::string&, const std::string&) {
  throw TdsError(TdsError::Kind::no_library, "ddlrepl was built without FreeTDS");
}

TdsConnection::~TdsConnection() = default;

void TdsConnection::run(const std::string&, const Wait&) {}

}  // namespace ddlrepl::babelfish

#endif
