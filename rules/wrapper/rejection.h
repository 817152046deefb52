// Tells a compiler that rejects a point from one that cannot do its work. Bazel caches a rejection
// as a result, so nothing that may pass with time must count as one.
#pragma once

#include "rules/wrapper/process.h"

namespace kernelgen {

// As in `error: `, `error #20: ` and ptxas's `fatal   : `.
inline bool states_an_error(const std::string& line) {
  for (const char* word : {"error", "fatal"}) {
    for (size_t at = 0; (at = search_word(line, word, at)) != kNone; ++at) {
      if (is_one_of(line[skip_blanks(line, at + std::strlen(word))], ":#")) return true;
    }
  }
  return false;
}

inline std::string first_error(const std::string& messages) {
  for (const std::string& line : split(messages, "\n")) {
    if (states_an_error(line)) return trimmed(line);
  }
  return "";
}

// A compiler's driver outlives a child that crashes or runs out of something, and exits as usual.
// A header that is missing is a fault of the toolchain or of the BUILD file.
inline bool blames_the_machine(const std::string& messages) {
  for (const char* words : {"died due to signal",
                            "signal terminated program",
                            "failed due to signal",
                            "Segmentation fault",
                            "nternal compiler error",
                            "Internal error",
                            "out of memory",
                            "Out of memory",
                            "memory exhausted",
                            "Memory allocation failure",
                            "Cannot allocate memory",
                            "bad_alloc",
                            "No space left",
                            "Disk quota exceeded",
                            "File size limit exceeded",
                            "Too many open files",
                            "Input/output error",
                            "Resource temporarily unavailable",
                            "Permission denied",
                            "Read-only file system",
                            "error while writing",
                            "error writing",
                            "No such file or directory",
                            "' file not found",
                            "cannot open source file"}) {
    if (search(messages, words) != kNone) return true;
  }
  return false;
}

inline bool may_be_rejection(const Outcome& outcome) {
  return !outcome.killed && !outcome.signalled && !blames_the_machine(outcome.output) &&
         !first_error(outcome.output).empty();
}

}  // namespace kernelgen
