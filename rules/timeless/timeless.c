// Preloaded into compiles that make line tables for device code. ptxas writes the modification time
// of each source into those tables and has no option not to, so two checkouts would give different
// objects. With this it sees the time 0, which in a line table means "unknown".
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

// This is stat() for programs built against glibc before 2.33, as NVIDIA's are.
int __xstat(int version, const char* path, struct stat* status) {
  (void)version;
  const int result = fstatat(AT_FDCWD, path, status, 0);
  if (result == 0 && strcmp(program_invocation_short_name, "ptxas") == 0) status->st_mtime = 0;
  return result;
}
