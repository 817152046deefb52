// Runs the compiler for one translation unit. rules/private/recipe.bzl writes the command line:
//
//   compile --option value ... -- compiler argument ...
#include <unistd.h>

#include <algorithm>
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

// By default nvcc puts its process id and the absolute path of the source into the object.
Words reproducible_nvcc_flags(const std::string& source) {
  char folder[4096];
  if (!getcwd(folder, sizeof folder)) throw std::runtime_error("cannot get the working directory");
  return {"--objdir-as-tempdir", "-Xcudafe", "--orig_src_path_name=" + source, "-Xcompiler",
          std::string("-ffile-prefix-map=") + folder + "=."};
}

bool asks_for_resources(const std::string& word) {
  return word == "-v" || word == "--resource-usage" || word == "-res-usage" ||
         word == "-Xptxas=-v" || word == "--ptxas-options=-v";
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
  Words command(words.begin() + next + 1, words.end());

  const std::string& object = options.at("--object");
  const std::string depfile = object + ".d";
  const bool prunes = options.count("--headers");
  if (prunes) command.insert(command.end(), {"-MD", "-MF", depfile});
  const bool verbose = std::any_of(command.begin(), command.end(), asks_for_resources);
  if (options.at("--compiler") == "nvcc") {
    const Words flags = reproducible_nvcc_flags(options.at("--source"));
    command.insert(command.end(), flags.begin(), flags.end());
    command.insert(command.end(), {"-Xptxas", "-v"});
  }

  const Outcome outcome = run(command);
  const SplitOutput output = split_ptxas_log(outcome.output);
  std::fputs((verbose ? outcome.output : output.messages).c_str(), stderr);
  if (!outcome.succeeded) {
    report_failure(options.at("--description"), outcome);
    return false;
  }

  write_file(object, with_private_symbols(read_file(object), options.at("--description"),
                                          options.at("--names") == "keep"));
  write_file(options.at("--unused"),
             prunes ? unused_headers(read_lines(options.at("--headers")), read_file(depfile)) : "");
  std::remove(depfile.c_str());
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
