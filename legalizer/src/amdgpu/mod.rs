//! What is legal on AMDGPU, and how the rest becomes so.
