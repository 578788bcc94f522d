//! Proves rewrite rules, and validates and interprets generic MIR.
