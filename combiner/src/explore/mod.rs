//! Exploration: the alternatives of each value, what they cost, and why they are equal.
