//! The commands that ask for resources, and their one option table.
