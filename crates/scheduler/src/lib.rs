//! Decides what starts now, what is planned for when, and why the rest waits.
