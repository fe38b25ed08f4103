"""The compiler for `#pragma tile`: from a loop nest to kernels, and host code that picks one."""
