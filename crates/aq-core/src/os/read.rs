use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// All of `reader`. Past `max_bytes` it stops, and fails with [`ErrorKind::FileTooLarge`].
pub fn read_capped(reader: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    read_into(Vec::new(), reader, max_bytes)
}

fn read_into(mut bytes: Vec<u8>, reader: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    reader
        .take(max_bytes.saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large(max_bytes));
    }
    Ok(bytes)
}

/// As [`read_capped`], for a regular file. Anything else is refused, since a FIFO would never end.
pub fn read_file_capped(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        let reason = "it is not a regular file";
        return Err(io::Error::new(ErrorKind::InvalidInput, reason));
    }
    if metadata.len() > max_bytes {
        return Err(too_large(max_bytes));
    }
    let room = Vec::with_capacity(metadata.len().try_into().unwrap_or_default());
    read_into(room, File::open(path)?, max_bytes)
}

fn too_large(max_bytes: u64) -> io::Error {
    let limit = match max_bytes >> 20 {
        0 => format!("{max_bytes} bytes"),
        mib => format!("{mib} MiB"),
    };
    io::Error::new(
        ErrorKind::FileTooLarge,
        format!("it is larger than {limit}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_an_endless_input_is_refused() {
        assert_eq!(read_capped(&b"abc"[..], 3).unwrap(), b"abc");
        let error = read_capped(io::repeat(0), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "it is larger than 1 MiB");
        let error = read_file_capped(Path::new("/dev/zero"), 10).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
    }
}
