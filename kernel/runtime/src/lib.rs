//! The shared library that cells link against.
