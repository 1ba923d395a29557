//! A mesh of separate processes, under faults.
