//! What every daemon has: a log, a local socket, a user directory and a relay to the controller.
