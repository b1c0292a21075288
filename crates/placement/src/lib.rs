//! Fits one request to nodes.
