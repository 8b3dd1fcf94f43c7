//! A checkpoint on the disk: its magic, version and checksum, and how it replaces the last one.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::ErrorKind::{InvalidInput, Unsupported};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Take, Write};
use std::path::{self, Path, PathBuf};

use sha2::{Digest, Sha256, digest::Output};
use tempfile::NamedTempFile;

const MAGIC: &[u8] = b"smc checkpoint\n\0";
const VERSION: u32 = 1;
const BODY_START: u64 = MAGIC.len() as u64 + 4;
const CHECKSUM_BYTES: u64 = 32;
const DRAFT_SUFFIX: &str = ".smc-partial";
const DRAFT_RANDOM_LETTERS: usize = 6;

pub(super) type Checksum = Output<Sha256>;

/// The body of the checkpoint at `path`, if there is a file, and its verified checksum.
pub(super) fn open(path: &Path) -> io::Result<Option<(Take<File>, Checksum)>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    let foreign =
        || io::Error::other("it is not a checkpoint, and is left alone; choose another path");
    let damaged = || io::Error::other("it is damaged or cut short; remove it to start afresh");
    if !path.is_file() {
        return Err(foreign());
    }
    let (mut file, mut start) = (File::open(path)?, Vec::new());
    (&file).take(BODY_START).read_to_end(&mut start)?;
    let version = start.strip_prefix(MAGIC).ok_or_else(foreign)?;
    let version = u32::from_le_bytes(version.try_into().map_err(|_| damaged())?);
    if version > VERSION {
        return Err(io::Error::other(format!(
            "it has format version {version}, but this smc reads up to {VERSION}; use a newer smc"
        )));
    }
    let length = (file.metadata()?.len()).saturating_sub(BODY_START + CHECKSUM_BYTES);
    let (mut hash, mut checksum) = (Sha256::new_with_prefix(&start), Vec::new());
    io::copy(&mut (&file).take(length), &mut hash)?;
    file.read_to_end(&mut checksum)?;
    let hash = hash.finalize();
    if hash[..] != checksum {
        return Err(damaged());
    }
    file.seek(SeekFrom::Start(BODY_START))?;
    Ok(Some((file.take(length), hash)))
}

/// Where saves go.
pub(super) struct Destination {
    path: PathBuf,
    folder: PathBuf,
    draft_prefix: OsString,
    /// Of the file that this run resumed from or last saved.
    last_seen: Option<Checksum>,
}

impl Destination {
    /// Makes sure that it can be written, and removes the drafts of runs that were killed.
    pub fn prepare(path: &Path, last_seen: Option<Checksum>) -> io::Result<Self> {
        let mut path = path::absolute(path)?;
        // A link stays a link, even to a file that is yet to be made. `open` has refused a cycle.
        while let Ok(target) = path.read_link() {
            path.pop();
            path.push(target);
        }
        let ends_in_name = |name: &&OsStr| {
            (path.as_os_str().as_encoded_bytes()).ends_with(name.as_encoded_bytes())
        };
        let (Some(folder), Some(name)) = (path.parent(), path.file_name().filter(ends_in_name))
        else {
            return Err(io::Error::other("the path does not name a file"));
        };
        let destination = Self {
            folder: folder.to_owned(),
            draft_prefix: OsString::from_iter([name, ".".as_ref()]),
            path,
            last_seen,
        };
        destination.draft()?;
        for entry in fs::read_dir(&destination.folder)? {
            let entry = entry?;
            if destination.is_draft(entry.file_name().as_encoded_bytes()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(destination)
    }

    /// Each has a name of its own, so that two runs given one path cannot write into one file.
    pub fn draft(&self) -> io::Result<Draft> {
        let file = tempfile::Builder::new()
            .prefix(&self.draft_prefix)
            .rand_bytes(DRAFT_RANDOM_LETTERS)
            .suffix(DRAFT_SUFFIX)
            .make_in(&self.folder, |path| File::create_new(path))?;
        let mut draft = Draft {
            file: BufWriter::new(file),
            hash: Sha256::new(),
        };
        draft.write_all(&[MAGIC, &VERSION.to_le_bytes()].concat())?;
        Ok(draft)
    }

    /// Whenever this is cut short, the path holds the last checkpoint or the whole of the new one.
    pub fn commit(&mut self, mut draft: Draft) -> io::Result<()> {
        let checksum = draft.hash.finalize();
        draft.file.write_all(&checksum)?;
        let file = draft.file.into_inner()?;
        match file.as_file().sync_all() {
            // The file system has no such call. Other errors mean that bytes were lost.
            Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => {}
            synced => synced?,
        }
        if self.holds_anothers_file()? {
            return Err(io::Error::other(
                "another run has written to it, and each needs a path of its own",
            ));
        }
        file.persist(&self.path)?;
        self.last_seen = Some(checksum);
        // The save is in place, and this only hastens the rename to the disk. CIFS, WSL and Windows
        // refuse it.
        let _ = File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// A lock would not do, as the file systems of clusters often lack them.
    fn holds_anothers_file(&self) -> io::Result<bool> {
        if !self.path.try_exists()? {
            return Ok(false);
        }
        let (mut file, mut ending) = (File::open(&self.path)?, Vec::new());
        let length = file.metadata()?.len();
        file.seek(SeekFrom::Start(length.saturating_sub(CHECKSUM_BYTES)))?;
        file.read_to_end(&mut ending)?;
        Ok(self.last_seen.is_none_or(|checksum| checksum[..] != ending))
    }

    fn is_draft(&self, name: &[u8]) -> bool {
        name.strip_prefix(self.draft_prefix.as_encoded_bytes())
            .and_then(|rest| rest.strip_suffix(DRAFT_SUFFIX.as_bytes()))
            .is_some_and(|letters| letters.len() == DRAFT_RANDOM_LETTERS)
    }
}

/// A checkpoint being written. Dropping it removes it.
pub(super) struct Draft {
    file: BufWriter<NamedTempFile>,
    hash: Sha256,
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
