"""From the typed tree to LLVM IR, and from that to PTX."""
