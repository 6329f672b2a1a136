/* The RISC-V C library headers serve 32-bit code too, but for this list of its unimplemented functions. */
