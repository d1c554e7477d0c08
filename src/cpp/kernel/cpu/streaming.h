// Writes the long rows of a large copy past the caches.
//
// A plain store first reads the line that it overwrites, so a copy that outgrows the last cache
// moves three lines for each one. A non-temporal store of a whole line reads nothing.
#pragma once

#include "lift/translator.h"

namespace padsched {

// Where `is_large` holds, replaces each loop that only copies one long run of vectors. The two
// buffers must not overlap. It is for LLVM on x86.
tir::Stmt StreamLongCopies(const tir::Stmt& code, const core::Cond& is_large,
                           Translator& translator);

}  // namespace padsched
