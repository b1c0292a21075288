//! One field table per record, and the listings made from them.
