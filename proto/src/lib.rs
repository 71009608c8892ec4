//! The gRPC contract and its generated code.

pub mod ipc;

/// The public API.
pub mod v1 {
    tonic::include_proto!("headcount.v1");
}

/// What nodes of one release say to each other.
pub mod internal {
    tonic::include_proto!("headcount.internal.v1");
}

/// The descriptors of every service, for reflection.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The most Arrow bytes that one message of rows may hold.
pub const MAX_ROWS_BYTES: usize = 64 << 20;
/// The message size that servers and our own clients accept.
pub const MAX_MESSAGE_BYTES: usize = MAX_ROWS_BYTES + (1 << 20);
