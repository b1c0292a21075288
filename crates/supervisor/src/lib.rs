//! One job's processes on one node.
