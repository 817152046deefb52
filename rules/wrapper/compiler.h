// Runs a unit's command line on other text. It takes gcc's -c, -E, -D, -U, -w and -include for
// granted, as nvcc, clang and hipcc allow. Where a compiler lacks one, the run fails.
#pragma once

#include "rules/wrapper/files.h"
#include "rules/wrapper/process.h"

namespace kernelgen {

class Compiler {
 public:
  // `for_host` are the options with which -E shows the host's pass.
  Compiler(Words command, std::string source, std::string object, Words for_host)
      : command_(command), for_host_(for_host), source_(source), object_(object) {}

  // Compiles a text in place of the source, into the unit's own object.
  Outcome compile_instead(const std::string& text) const { return run_on(text, command_); }

  // These give an empty string if the compiler fails.
  std::string preprocess_source(bool with_macros) const {
    return take_output(run(preprocessing(with_macros ? command_ : without_macros())));
  }

  std::string preprocess_header(const std::string& path, bool with_macros) const {
    const Words command = preprocessing(with_macros ? command_ : without_macros());
    return take_output(run_on("", including(path, command)));
  }

  bool compiles_header(const std::string& path) const {
    const Outcome outcome = run_on("", including(path, aside(command_)));
    take_output(outcome);
    return outcome.succeeded;
  }

  bool options_set_macros() const { return without_macros() != command_; }

  bool source_sets_macros() const {
    const std::string text = read_file(source_);
    return has_word(text, "define") || has_word(text, "undef");
  }

 private:
  std::string scratch() const { return object_ + ".aside"; }

  std::string take_output(const Outcome& outcome) const {
    // Bazel would cache what followed from a failure that has nothing to do with the text.
    if (outcome.killed) throw std::runtime_error("the system killed the compiler");
    const std::string output = take_file(scratch());
    return outcome.succeeded ? output : "";
  }

  static Words replaced(Words command, const std::string& word, const std::string& other) {
    for (std::string& each : command) {
      if (each == word) each = other;
    }
    return command;
  }

  static Words including(const std::string& path, Words command) {
    command.insert(command.end(), {"-include", path});
    return command;
  }

  Words aside(const Words& command) const {
    Words words = replaced(command, object_, scratch());
    words.push_back("-w");
    return words;
  }

  Words preprocessing(const Words& command) const {
    Words words = replaced(aside(command), "-c", "-E");
    words.insert(words.end(), for_host_.begin(), for_host_.end());
    return words;
  }

  // Whether an option, or one that it hands on, sets macros or reads a file that may. NDEBUG and
  // reserved names belong to the build as a whole, and do not count.
  static bool is_setter(const std::string& option) {
    for (size_t at = 0; at < option.size(); at = search_any(option, ",= ", at) + 1) {
      const std::string rest = option.substr(at);
      if (starts_with(rest, "-D") || starts_with(rest, "-U")) {
        const std::string macro = word_at(rest, skip_blanks(rest, 2));
        if (macro != "NDEBUG" && !is_reserved(macro)) return true;
      }
      for (const char* name :
           {"--define-macro", "--undefine-macro", "-include", "--pre-include", "-imacros", "@"}) {
        if (starts_with(rest, name)) return true;
      }
    }
    return false;
  }

  Words without_macros() const {
    static const std::string kBeforeValue =
        " -D -U --define-macro --undefine-macro -include --pre-include -imacros -Xcompiler "
        "--compiler-options -Xarch_host -Xpreprocessor ";
    Words words{command_[0]};
    for (size_t at = 1, end; at < command_.size(); at = end) {
      std::string option = command_[at];
      for (end = at + 1; end < command_.size(); option += ' ' + command_[end++]) {
        if (search(kBeforeValue, ' ' + command_[end - 1] + ' ') == kNone) break;
      }
      while (at < end && !is_setter(option)) words.push_back(command_[at++]);
    }
    return words;
  }

  Outcome run_on(const std::string& text, const Words& command) const {
    const std::string file = object_ + ".instead" + source_.substr(source_.rfind('.'));
    write_file(file, text);
    const Outcome outcome = run(replaced(command, source_, file));
    std::remove(file.c_str());
    return outcome;
  }

  const Words command_, for_host_;
  const std::string source_, object_;
};

}  // namespace kernelgen
