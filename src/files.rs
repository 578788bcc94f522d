//! Reading and writing files. `-` is a standard stream.

use crate::failure::Failure;
use std::fs;
use std::io::{self, IoSlice, Read, Write};
use std::path::Path;

pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> Result<String, Failure> {
    let limit = gmir_ir::Module::MAX_BYTES as u64;
    let too_large = || io::Error::other("it is larger than the limit of 1 GiB");
    let drain = |stream: &mut dyn Read| {
        let mut bytes = Vec::new();
        if stream.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    };
    let bytes = match fs::metadata(path) {
        _ if is_stream(path) => drain(&mut io::stdin()),
        Ok(file) if file.len() > limit => Err(too_large()),
        Ok(file) if file.is_file() => fs::read(path),
        _ => fs::File::open(path).and_then(|mut file| drain(&mut file)),
    };
    let failure = |cause: String| Failure::usage(format!("cannot read {}: {cause}", path.display()));
    String::from_utf8(bytes.map_err(|error| failure(error.to_string()))?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        failure(format!("line {} is not UTF-8 text", valid.split(|byte| *byte == b'\n').count()))
    })
}

/// Whether two paths lead to one regular file, which need not exist yet.
pub fn is_same(first: &Path, second: &Path) -> bool {
    let resolve = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    !is_stream(first) && resolve(first) == resolve(second) && fs::metadata(first).map_or(true, |file| file.is_file())
}

/// Writes `pieces` one after another. A file is replaced only once the new one is complete, and a reader that closes
/// its pipe early is no error.
pub fn write(path: &Path, pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), Failure> {
    let pieces: Vec<_> = pieces.into_iter().collect();
    let fill = |out: &mut dyn Write| {
        let mut slices: Vec<IoSlice<'_>> = pieces.iter().map(|piece| IoSlice::new(piece.as_ref())).collect();
        let mut rest = &mut slices[..];
        IoSlice::advance_slices(&mut rest, 0);
        while !rest.is_empty() {
            match out.write_vectored(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        out.flush()
    };
    let written = match fs::metadata(path) {
        _ if is_stream(path) => fill(&mut io::stdout().lock()),
        Ok(old) if !old.is_file() => fs::File::create(path).and_then(|mut device| fill(&mut device)),
        old => replace(path, old.ok(), fill),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Writes text to standard output.
pub fn print(text: &str) -> Result<(), Failure> {
    write(Path::new("-"), [text])
}

fn replace(
    path: &Path,
    old: Option<fs::Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // Through a symbolic link, the file that it names is the one to replace.
    let path = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let create = |name: &Path| fs::File::create_new(name);
    let mut file = tempfile::Builder::new().prefix(".gmir").make_in(path.parent().unwrap_or(&path), create)?;
    fill(file.as_file_mut())?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&path).map(drop).map_err(|error| error.error)
}
