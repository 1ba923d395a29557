//! The conformance suite for workers.
