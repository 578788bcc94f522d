//! SME and SVE: ZA, streaming mode and their ABI.
