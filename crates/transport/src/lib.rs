//! Mutual TLS between hosts, and enrolment by the cluster key.
