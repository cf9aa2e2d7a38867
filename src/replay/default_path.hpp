// An apply worker has an empty search path, and that is also its default, to which RESET returns. An extension's script
// may read the default and build on it, as postgis_topology's does when it adds its schema to the database's path.
#pragma once

namespace ddlrepl::replay {

// While this lives, the default is the path with which an ordinary session of this database starts.
class OrdinaryDefaultPath {
 public:
  OrdinaryDefaultPath();
  ~OrdinaryDefaultPath();
  OrdinaryDefaultPath(const OrdinaryDefaultPath&) = delete;
};

}  // namespace ddlrepl::replay
