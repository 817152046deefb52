// Runs the compiler for one translation unit. It knows no compiler: the rules write every argument.
//
//   compile --option value ... -- compiler argument ...
//
//   --description TEXT     Names the unit's points in messages, and salts its private symbols.
//   --source FILE          What the compiler reads.
//   --object FILE          What the compiler writes.
//   --bundle FILE          The headers that it needs, which are unpacked at their own paths, and
//                          further arguments for it.
//   --cost FILE            Receives the time, the memory and ptxas's resource lines.
//   --depfile FILE         Optional: where the compiler lists what it read, in Make's syntax.
//   --include_log FILE     Optional: where the compiler appends more such files, one to a line.
//   --declarations FILE    Optional: what the generator found in the source.
//   --rejection FILE       Optional: the compiler may reject the source. The object is then empty,
//                          and this receives the first error on a line, and then all the messages.
//   --ptxas_log show|hide  Whether the user sees ptxas's resource lines too.
//   --names keep|hide|untouched
//                          Whether private symbols keep their usual names as weak aliases, or
//                          whether the object stays as the compiler wrote it.
//
// `%{cwd}` in a compiler's argument stands for the working directory.
#include <unistd.h>

#include <cstdio>

#include "rules/compile/batch_check.h"
#include "rules/compile/bundle.h"
#include "rules/compile/private_symbols.h"
#include "rules/compile/process.h"
#include "rules/compile/ptxas_log.h"
#include "rules/compile/rejection.h"
#include "rules/compile/template_lines.h"

namespace kernelgen {
namespace {

constexpr char kBatchAdvice[] =
    "note: these points share a translation unit. If each compiles alone, derive the name in the "
    "error from {{ symbol }}, or take an axis out of `batch`. See docs/symbols.md of "
    "rules_kernelgen.\n";

constexpr char kMayFailAdvice[] =
    "note: may_fail does not cover a compiler that stops short, lacks a header, or fails on an "
    "empty file too.\n";

class Options {
 public:
  explicit Options(const Words& words) {
    size_t next = 0;
    for (; next + 1 < words.size() && words[next] != "--"; next += 2) {
      values_[words[next]] = words[next + 1];
    }
    while (++next < words.size()) command_.push_back(words[next]);
    if (command_.empty()) throw std::runtime_error("expected a compiler's command line after --");
  }

  const Words& command() const { return command_; }

  std::string optional(const std::string& name) const {
    return values_.count(name) ? values_.at(name) : "";
  }

  const std::string& operator[](const std::string& name) const {
    if (!values_.count(name)) throw std::runtime_error("expected the option " + name);
    return values_.at(name);
  }

 private:
  std::map<std::string, std::string> values_;
  Words command_;
};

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

// A compiler's arguments, and the words of each `@file` among them.
Words arguments_of(const Words& command) {
  Words arguments;
  for (size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    arguments.push_back(word);
    if (word[0] != '@' || !is_file(word.substr(1))) continue;
    for (const std::string& line : read_lines(word.substr(1))) arguments.push_back(line);
  }
  return arguments;
}

// Checks and rewrites what the compiler wrote. It was given `declared`, and says that it read
// `read`.
void finish(const Options& options, const Declarations& declarations, const Words& declared,
            const Words& read) {
  Headers headers(options["--source"], declared, read);
  check_batch(declarations, headers);
  if (options["--names"] != "untouched") {
    Configuration configuration(headers, declarations.settings, arguments_of(options.command()));
    const Unit unit{options["--description"], options["--names"] == "keep", declarations.names,
                    headers, configuration};
    write_file(options["--object"], with_private_symbols(read_file(options["--object"]), unit));
  }
}

// codegen/kernelgen/inspect/measure.py reads this. No other output holds a measurement.
void write_cost(const Options& options, const Outcome& outcome, const std::string& resources) {
  write_file(options["--cost"], std::to_string(outcome.cpu_seconds) + ' ' +
                                    std::to_string(outcome.peak_kilobytes) + '\n' + resources);
}

// Writes the outputs for a source that the compiler has rejected, unless that fails on any source.
bool leave_out(const Options& options, const Words& command, const Outcome& outcome,
               const std::string& messages) {
  const Outcome nothing = compile_nothing(command, options["--source"], options["--object"]);
  for (const char* name : {"--depfile", "--include_log"}) take_file(options.optional(name));
  if (!nothing.succeeded) return false;
  write_file(options["--rejection"], first_error(messages) + '\n' + messages);
  write_cost(options, outcome, "");
  return true;
}

bool compile(const Words& words) {
  const Options options(words);
  const std::string side_file = options.optional("--declarations");
  const Declarations declarations =
      parse_declarations(side_file.empty() ? "" : read_file(side_file));

  std::remove(options.optional("--include_log").c_str());
  const Bundle bundle = unpack(options["--bundle"], options["--object"] + ".part");
  Words command = with_working_directory(options.command());
  for (const std::string& word : bundle.options) command.push_back(word);
  const Outcome outcome = run(command);
  Words read = prerequisites(take_file(options.optional("--depfile")));
  for (const std::string& path : split(take_file(options.optional("--include_log")), "\n")) {
    if (!read.empty()) read.push_back(path);
  }

  const SplitOutput output = split_ptxas_log(outcome.output);
  const std::string& shown = options["--ptxas_log"] == "show" ? outcome.output : output.messages;
  const std::string messages = with_template_lines(shown, options["--source"]);
  const bool may_fail = !options.optional("--rejection").empty();
  if (may_fail && !outcome.succeeded && may_be_rejection(outcome) &&
      leave_out(options, command, outcome, messages)) {
    return true;
  }
  std::fputs(messages.c_str(), stderr);
  if (!outcome.succeeded) {
    report_failure(options["--description"], outcome);
    if (may_fail) std::fputs(kMayFailAdvice, stderr);
    if (!outcome.killed && !declarations.members.empty()) std::fputs(kBatchAdvice, stderr);
    return false;
  }

  try {
    finish(options, declarations, bundle.paths, read);
  } catch (const std::exception& error) {
    std::remove(options["--object"].c_str());
    throw std::runtime_error(options["--description"] + ": " + error.what());
  }
  if (may_fail) write_file(options["--rejection"], "");
  write_cost(options, outcome, output.resources);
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
