// Runs the compiler for one translation unit. The rules write its whole command line.
//
//   wrapper --option value ... -- compiler argument ...
//
//   --description TEXT     Names the unit's points in messages, and salts its private symbols.
//   --source FILE          What the compiler reads.
//   --object FILE          What the compiler writes.
//   --bundle FILE          The headers that it needs, which are unpacked at their own paths, and
//                          further arguments for it.
//   --cost FILE            Receives the time, the memory and ptxas's resource lines.
//   --objcopy FILE         The toolchain's. If there is no such file, the one on PATH is used.
//   --ld FILE              Likewise.
//   --assembler WORDS      The toolchain's command for assembly, with tabs between its words.
//   --host_pass WORD       Optional: the option with which the compiler's -E shows the host's code.
//   --state ENTRIES        Optional: the library's `state`, as `a=private,b=shared`.
//   --own_options 1        Optional: the unit has options that other points may lack.
//   --batch 1              Optional: the source holds several points.
//   --only includes        Optional: compiles only the includes, to measure them. If that fails,
//                          the cost is empty. No object is left.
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

#include "rules/wrapper/bundle.h"
#include "rules/wrapper/private_symbols.h"
#include "rules/wrapper/process.h"
#include "rules/wrapper/ptxas_log.h"
#include "rules/wrapper/rejection.h"
#include "rules/wrapper/template_lines.h"

namespace kernelgen {
namespace {

constexpr char kBatchAdvice[] =
    "note: these points share a translation unit. If each compiles alone, put {{ symbol }} into "
    "the name in the "
    "error, or take an axis out of `batch`. See docs/symbols.md of "
    "rules_kernelgen.\n";

constexpr char kMayFailAdvice[] =
    "note: may_fail does not cover a compiler that stops short, lacks a header, or fails on an "
    "empty file too.\n";

constexpr char kTorchAdvice[] =
    "note: @rules_kernelgen//c10 in `deps` gives kernels torch's small headers. A kernel_op takes "
    "the place of code that needs at::Tensor. See docs/migration.md of rules_kernelgen.\n";

bool lacks_torch_header(const std::string& messages) {
  for (const char* folder : {"c10/", "ATen/", "torch/"}) {
    // The words of gcc, and of clang.
    for (const char* lead : {"fatal error: ", "fatal error: '"}) {
      if (search(messages, std::string(lead) + folder) != kNone) return true;
    }
  }
  return false;
}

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

void isolate(const Options& options, const Compiler& compiler, const Words& headers) {
  const Unit unit{options["--description"],
                  options["--names"] == "keep",
                  !options.optional("--own_options").empty(),
                  split(options.optional("--state"), ","),
                  headers,
                  compiler};
  const auto program = [&](const std::string& name) {
    return is_file(options.optional("--" + name)) ? options["--" + name] : name;
  };
  const Tools tools{split(options["--assembler"], "\t"), program("ld"), program("objcopy")};
  const std::string& object = options["--object"];
  try {
    const Edits edits = edits_for(read_file(object), unit);
    if (!edits.renamed.empty()) rename_symbols(edits, tools, object);
    if (!edits.checks.empty()) add_checks(edits.checks, unit.description, tools, object);
  } catch (const std::exception& error) {
    std::remove(object.c_str());
    throw std::runtime_error(unit.description + ": " + error.what());
  }
}

// codegen/kernelgen/inspect/measure.py reads this. No other output holds a measurement.
void write_cost(const Options& options, const Outcome& outcome, const std::string& resources) {
  write_file(options["--cost"], std::to_string(outcome.cpu_seconds) + ' ' +
                                    std::to_string(outcome.peak_kilobytes) + '\n' + resources);
}

void measure_includes(const Options& options, const Compiler& compiler) {
  std::string directives;
  bool continues = false;
  for (const std::string& line : read_lines(options["--source"])) {
    const bool is_directive = continues || starts_with(trimmed(line), "#");
    if (is_directive && !starts_with(trimmed(line), "#pragma")) directives += line + '\n';
    continues = is_directive && ends_with(line, "\\");
  }
  write_file(options["--cost"], "");
  try {
    const Outcome outcome = compiler.compile_instead(directives);
    if (outcome.succeeded) write_cost(options, outcome, "");
  } catch (const std::system_error&) {
    // The report may run on a platform that lacks the compiler.
  }
  std::remove(options["--object"].c_str());
}

// Writes the outputs for a source that the compiler has rejected, unless that fails on any source.
// The object of an empty file is linked in place of the point's.
bool leave_out(const Options& options, const Compiler& compiler, const Outcome& outcome,
               const std::string& messages) {
  if (!compiler.compile_instead("").succeeded) return false;
  write_file(options["--rejection"], first_error(messages) + '\n' + messages);
  write_cost(options, outcome, "");
  return true;
}

bool compile(const Words& words) {
  const Options options(words);
  const Bundle bundle = unpack(options["--bundle"], options["--object"] + ".part");
  Words command = with_working_directory(options.command());
  for (const std::string& word : bundle.options) command.push_back(word);
  const Compiler compiler(command, options["--source"], options["--object"],
                          split(options.optional("--host_pass"), " "));
  if (!options.optional("--only").empty()) {
    measure_includes(options, compiler);
    return true;
  }

  const Outcome outcome = run(command);
  const SplitOutput output = split_ptxas_log(outcome.output);
  const std::string& shown = options["--ptxas_log"] == "show" ? outcome.output : output.messages;
  const std::string messages = with_template_lines(shown, options["--source"]);
  const bool may_fail = !options.optional("--rejection").empty();
  if (may_fail && !outcome.succeeded && may_be_rejection(outcome) &&
      leave_out(options, compiler, outcome, messages)) {
    return true;
  }
  std::fputs(messages.c_str(), stderr);
  if (!outcome.succeeded) {
    report_failure(options["--description"], outcome);
    if (lacks_torch_header(messages)) std::fputs(kTorchAdvice, stderr);
    if (may_fail) std::fputs(kMayFailAdvice, stderr);
    if (!outcome.killed && !options.optional("--batch").empty()) std::fputs(kBatchAdvice, stderr);
    return false;
  }

  if (options["--names"] != "untouched") isolate(options, compiler, bundle.paths);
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
