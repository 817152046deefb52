// Runs the compiler, and measures it.
#pragma once

#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "rules/wrapper/text.h"

extern char** environ;

namespace kernelgen {

struct Outcome {
  bool succeeded;
  bool killed;     // The command, or a program that it started, got SIGKILL.
  bool signalled;  // Any signal ended the command.
  std::string output;
  double cpu_seconds;
  long peak_kilobytes;  // Of the largest single process.
};

inline double seconds(timeval time) { return time.tv_sec + time.tv_usec * 1e-6; }

// A compiler driver outlives a child that is killed, and has its own words for it.
inline bool reports_kill(const std::string& output) {
  for (const char* words :
       {"died due to signal 9", "Killed signal", "command: Killed", "Killed\n"}) {
    if (output.find(words) != std::string::npos) return true;
  }
  return false;
}

// Runs a command, and collects its standard output and error.
inline Outcome run(const Words& command) {
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  int ends[2];
  if (pipe(ends) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  for (const int end : ends) posix_spawn_file_actions_addclose(&actions, end);
  pid_t child;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error) throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);

  std::string output;
  char buffer[4096];
  for (ssize_t size; (size = read(ends[0], buffer, sizeof buffer)) > 0;)
    output.append(buffer, size);
  close(ends[0]);

  int status;
  rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) {
    throw std::system_error(errno, std::generic_category(), "wait4");
  }
  const bool killed = WIFSIGNALED(status)
                          ? WTERMSIG(status) == SIGKILL
                          : WEXITSTATUS(status) == 128 + SIGKILL || reports_kill(output);
  // A shell exits with 128 more than the signal. ptxas exits with 255 after an ordinary error.
  const bool signalled =
      WIFSIGNALED(status) || (WEXITSTATUS(status) > 128 && WEXITSTATUS(status) < 128 + NSIG);
  return {status == 0,
          status != 0 && killed,
          signalled,
          output,
          seconds(usage.ru_utime) + seconds(usage.ru_stime),
          usage.ru_maxrss};
}

}  // namespace kernelgen
