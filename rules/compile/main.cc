// Runs the compiler for one translation unit. It knows no compiler: the rules write every argument.
//
//   compile --option value ... -- compiler argument ...
//
//   --description TEXT     Names the unit's points in messages, and salts its private symbols.
//   --source FILE          What the compiler reads.
//   --object FILE          What the compiler writes.
//   --headers FILE         Lists the declared files that may be pruned.
//   --unused FILE          Receives those of them that the compiler did not read.
//   --cost FILE            Receives the time, the memory and ptxas's resource lines.
//   --depfile FILE         Optional: where the compiler lists what it read, in Make's syntax.
//                          Without it nothing is pruned.
//   --include_log FILE     Optional: where the compiler appends more such files, one to a line.
//   --ptxas_log show|hide  Whether the user sees ptxas's resource lines too.
//   --names keep|hide|untouched
//                          Whether private symbols keep their usual names as weak aliases, or
//                          whether the object stays as the compiler wrote it.
//
// `%{cwd}` in a compiler's argument stands for the working directory.
#include <unistd.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "rules/compile/files.h"
#include "rules/compile/private_symbols.h"
#include "rules/compile/process.h"
#include "rules/compile/ptxas_log.h"
#include "rules/compile/unused_headers.h"

namespace kernelgen {
namespace {

using Words = std::vector<std::string>;

Words with_working_directory(Words command) {
  char buffer[4096];
  if (!getcwd(buffer, sizeof buffer)) throw std::runtime_error("cannot get the working directory");
  const std::string mark = "%{cwd}", folder = buffer;
  for (std::string& word : command) {
    for (size_t at = 0; (at = word.find(mark, at)) != std::string::npos; at += folder.size()) {
      word.replace(at, mark.size(), folder);
    }
  }
  return command;
}

void report_failure(const std::string& description, const Outcome& outcome) {
  if (!outcome.killed) {
    std::fprintf(stderr, "error: could not compile %s\n", description.c_str());
    return;
  }
  std::fprintf(stderr,
               "error: the system killed the compiler of %s, most likely for lack of memory.\n"
               "It had reached %ld MB. Set memory_mb on the library, or _memory_mb on the point, "
               "to what one compile needs, and Bazel will run fewer at once. The budget is "
               "--local_resources=memory=<MB>.\n",
               description.c_str(), outcome.peak_kilobytes / 1024);
}

bool compile(const Words& words) {
  std::map<std::string, std::string> options;
  size_t next = 0;
  for (; words.at(next) != "--"; next += 2) options[words[next]] = words.at(next + 1);
  const std::string& depfile = options["--depfile"];
  const std::string& include_log = options["--include_log"];

  std::remove(include_log.c_str());
  const Outcome outcome = run(with_working_directory({words.begin() + next + 1, words.end()}));
  const std::string rule = take_file(depfile);
  const std::string included = take_file(include_log);
  const SplitOutput output = split_ptxas_log(outcome.output);
  const bool verbose = options.at("--ptxas_log") == "show";
  std::fputs((verbose ? outcome.output : output.messages).c_str(), stderr);
  if (!outcome.succeeded) {
    report_failure(options.at("--description"), outcome);
    return false;
  }

  const std::string& object = options.at("--object");
  if (options.at("--names") != "untouched") {
    write_file(object, with_private_symbols(read_file(object), options.at("--description"),
                                            options.at("--names") == "keep"));
  }
  Words read = prerequisites(rule);
  if (!read.empty()) {
    for (const std::string& path : lines_of(included)) read.push_back(path);
  }
  write_file(options.at("--unused"), unused_headers(read_lines(options.at("--headers")), read));
  // codegen/kernelgen/inspect/measure.py reads this. No other output holds a measurement.
  write_file(options.at("--cost"), std::to_string(outcome.cpu_seconds) + ' ' +
                                       std::to_string(outcome.peak_kilobytes) + '\n' +
                                       output.resources);
  return true;
}

}  // namespace
}  // namespace kernelgen

int main(int argc, char** argv) {
  try {
    const bool in_file = argc == 2 && argv[1][0] == '@';
    return !kernelgen::compile(in_file ? kernelgen::read_lines(argv[1] + 1)
                                       : kernelgen::Words(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
