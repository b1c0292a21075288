//! The write loop, views and node streams: where the pure core meets I/O.
