#pragma once

#include <string>

namespace kernelgen {

// Gives an ELF object its own copy of each inline function and template instantiation.
//
// The linker keeps one copy of each, whichever it meets first. But `launch<half, 64>` compiled for
// sm_80 is not `launch<half, 64>` compiled for sm_90a: each starts its own object's kernel. So
// their symbols get a suffix made from `salt`. Variables outside templates stay shared, as do type
// descriptions, which exceptions need.
//
// With `keep_names`, the old names remain as weak aliases, for other code to link to. Anything but
// a 64-bit little-endian ELF object is returned as it is.
std::string with_private_symbols(std::string object, const std::string& salt, bool keep_names);

}  // namespace kernelgen
