// The names that this folder looks up in TVM, and the probe that `import padsched` runs for them.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace padsched::tir {

// Each line is `type KEY FIELD...`, `function NAME...` or `operator NAME ATTRIBUTE...`. A field may
// be inherited. tests/python/project/test_tvm_needs.py keeps the table in step with the sources.
const char* TvmNeeds();

// By kind, what the loaded TVM lacks of such a table. It is empty if padsched can run.
std::map<std::string, std::vector<std::string>> MissingFromTvm(const std::string& needs);

}  // namespace padsched::tir
