"""What compiled code stands on: the JIT decorators, intrinsics and the thread team."""
