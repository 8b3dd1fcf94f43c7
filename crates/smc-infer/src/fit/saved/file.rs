//! A saved fit on the disk: its format's name, version and checksum, and how it replaces the last one.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::schema;

/// How every file starts, so that a large one of another kind is not read whole.
const START: &[u8] = br#"{"format":"smc fit","#;
const FORMAT: &str = "smc fit";
const VERSION: u32 = 1;

pub const DAMAGED: &str = "it is damaged or cut short; fit again";

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: &'a str,
    version: u32,
    /// Of the text of `fit`.
    sha256: String,
    #[serde(borrow)]
    fit: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

fn checksum(fit: &RawValue) -> String {
    format!("{:x}", Sha256::digest(fit.get()))
}

pub fn encode(fit: &schema::Fit) -> io::Result<Vec<u8>> {
    let fit = serde_json::value::to_raw_value(fit)?;
    let envelope = Envelope {
        format: FORMAT,
        version: VERSION,
        sha256: checksum(&fit),
        fit: &fit,
    };
    Ok([&serde_json::to_vec(&envelope)?[..], b"\n"].concat())
}

pub fn write(path: &Path, fit: &schema::Fit) -> io::Result<()> {
    // A link stays a link.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().filter(|_| path.is_file() || !path.exists());
    let folder = folder.ok_or_else(|| io::Error::other("the path does not name a file"))?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(&encode(fit)?)?;
    match draft.as_file().sync_all() {
        // The file system has no such call. Other errors mean that bytes were lost.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) => {}
        synced => synced?,
    }
    draft.persist(&path)?;
    Ok(())
}

pub fn read(path: &Path) -> Result<schema::Fit, String> {
    decode(File::open(path).map_err(|error| error.to_string())?)
}

pub fn decode(mut file: impl Read) -> Result<schema::Fit, String> {
    let (mut bytes, unreadable) = (Vec::new(), |error: io::Error| error.to_string());
    (&mut file)
        .take(START.len() as u64)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes != START {
        return Err("it is not a saved fit, which `fit --save` or `Fit::save` writes".to_owned());
    }
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(|_| DAMAGED)?;
    if version > VERSION {
        return Err(format!(
            "it has format version {version}, but this smc reads up to {VERSION}; use a newer smc"
        ));
    }
    let envelope = serde_json::from_slice::<Envelope>(&bytes).ok();
    let whole = envelope.filter(|envelope| checksum(envelope.fit) == envelope.sha256);
    let fit = whole.and_then(|envelope| serde_json::from_str(envelope.fit.get()).ok());
    Ok(fit.ok_or(DAMAGED)?)
}
