// Spreads a kernel over threads without hiding its loops from the analysis behind a fused index.
#pragma once

#include <cstdint>
#include <vector>

#include "lift/translator.h"

namespace padsched {

// Marks the outer `depth` loops of a perfect nest parallel. With a `chunk`, the next loop is split
// out too, that many iterations at a time. It keeps its variable, and runs over one chunk.
std::vector<tir::For> MarkParallelBand(std::vector<tir::For> loops, size_t depth, int64_t chunk,
                                       Translator& translator);

// Fuses those loops into one. Cuts may have put branches between them, and copies in the branches.
tir::Stmt FuseParallelBand(const tir::Stmt& code, Translator& translator);

}  // namespace padsched
