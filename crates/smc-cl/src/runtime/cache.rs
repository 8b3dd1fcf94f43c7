//! The disk cache of program binaries.
//!
//! A file is a checksum, a line of JSON with the kernels' parameters, and the driver's binary.

use std::path::{Path, PathBuf};
use std::{cmp::Reverse, fs, io, time::SystemTime};

use opencl3::device::{CL_DEVICE_VERSION, CL_DRIVER_VERSION};
use opencl3::platform::platform::CL_PLATFORM_VERSION;
use sha2::{Digest, Sha256, digest::Output};
use smc_core::Result;

use super::{ClError, folders, program::Binary, query::QuerySubject};
use crate::Device;

const SUFFIX: &str = ".smc-program";
const DEFAULT_LIMIT: u64 = 256 << 20;

/// A folder of compiled programs, which any number of processes may share.
///
/// A program is found by its source, options (with any that the driver takes from the environment),
/// platform, device, driver and smc's version. A damaged file is ignored and replaced. Source with
/// an `#include` is never kept, since the header may change.
#[derive(Clone, Debug)]
pub struct ProgramCache {
    folder: PathBuf,
    limit: u64,
}

impl ProgramCache {
    /// The cache in the user's cache folder: `$XDG_CACHE_HOME/smc/programs` on Linux.
    pub fn user() -> Result<Self> {
        Ok(Self::at(folders::cache()?.join("programs")))
    }

    /// A cache in `folder`, which is made when first needed.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        let (folder, limit) = (folder.into(), DEFAULT_LIMIT);
        Self { folder, limit }
    }

    /// The size above which the programs used longest ago are removed. The default is 256 MiB.
    #[must_use]
    pub fn limit(self, bytes: u64) -> Self {
        Self {
            limit: bytes,
            ..self
        }
    }

    /// Where the programs are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The bytes in use.
    pub fn size(&self) -> Result<u64> {
        let files = self
            .files()
            .map_err(|error| ClError::file(&self.folder, error))?;
        Ok(files.iter().map(|(_, metadata)| metadata.len()).sum())
    }

    /// Removes every program, and no other file. Returns how many there were.
    pub fn clear(&self) -> Result<usize> {
        let files = self
            .files()
            .map_err(|error| ClError::file(&self.folder, error))?;
        for (path, _) in &files {
            folders::remove_file(path).map_err(|error| ClError::file(path, error))?;
        }
        Ok(files.len())
    }

    /// The place of a program, if it can be kept.
    pub(super) fn entry(
        &self,
        device: &Device,
        source: &str,
        options: &str,
    ) -> Option<CacheEntry<'_>> {
        let environment_options = device.environment_options();
        if reads_other_files(source, &format!("{options} {environment_options}")) {
            return None;
        }
        let (of_device, of_platform) = (
            QuerySubject::Device(device.id()),
            QuerySubject::Platform(device.platform_id()),
        );
        Some(self.entry_for(&[
            env!("CARGO_PKG_VERSION"),
            device.platform_name(),
            &of_platform.ask::<String>(CL_PLATFORM_VERSION).ok()?,
            device.name(),
            &of_device.ask::<String>(CL_DEVICE_VERSION).ok()?,
            &of_device.ask::<String>(CL_DRIVER_VERSION).ok()?,
            options,
            &environment_options,
            source,
        ]))
    }

    fn entry_for(&self, parts: &[&str]) -> CacheEntry<'_> {
        let mut key = Sha256::new();
        for part in parts {
            key.update((part.len() as u64).to_le_bytes());
            key.update(part);
        }
        let name = format!("{:x}{SUFFIX}", key.finalize());
        CacheEntry { cache: self, name }
    }

    /// Our files, with those that a killed process left half written.
    fn files(&self) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            other => other?,
        };
        let ours = entries.flatten().filter(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            name.ends_with(SUFFIX) || name.ends_with(folders::PARTIAL)
        });
        // Another process may remove a file at any moment.
        Ok(ours
            .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
            .collect())
    }

    fn evict(&self) -> io::Result<()> {
        let mut files = self.files()?;
        files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (path, metadata) in files {
            total += metadata.len();
            if total > self.limit {
                folders::remove_file(&path)?;
            }
        }
        Ok(())
    }
}

fn reads_other_files(source: &str, options: &str) -> bool {
    let mut directives = source.split('#').skip(1);
    options.contains("-include") || directives.any(|text| text.trim_start().starts_with("include"))
}

/// One program's place in a cache.
pub(super) struct CacheEntry<'a> {
    cache: &'a ProgramCache,
    name: String,
}

impl CacheEntry<'_> {
    pub fn load(&self) -> Option<Binary> {
        let bytes = fs::read(self.path()).ok()?;
        let (checksum, body) = bytes.split_at_checked(Sha256::output_size())?;
        // A damaged binary can crash the driver, so it must never get there.
        if checksum != &self.checksum(body)[..] {
            return None;
        }
        let line_end = body.iter().position(|&byte| byte == b'\n')?;
        let signatures = serde_json::from_slice(&body[..line_end]).ok()?;
        let code = body[line_end + 1..].to_vec();
        // The time orders eviction; a read-only cache does without.
        let file = fs::File::options().append(true).open(self.path());
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Some(Binary { signatures, code })
    }

    /// Worth asking first, because a driver may compile again to hand over a binary.
    pub fn is_writable(&self) -> bool {
        folders::partial_file(&self.cache.folder).is_ok()
    }

    pub fn store(&self, binary: &Binary) -> io::Result<()> {
        let mut body = serde_json::to_vec(&binary.signatures)?;
        body.push(b'\n');
        body.extend(&binary.code);
        let bytes = [&self.checksum(&body)[..], &body].concat();
        if bytes.len() as u64 > self.cache.limit {
            return Ok(());
        }
        folders::replace_file(&self.path(), &bytes)?;
        self.cache.evict()
    }

    fn path(&self) -> PathBuf {
        self.cache.folder.join(&self.name)
    }

    /// It covers the name too, so that one program's file cannot pass for another's.
    fn checksum(&self, body: &[u8]) -> Output<Sha256> {
        Sha256::new()
            .chain_update(&self.name)
            .chain_update(body)
            .finalize()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn binary(code: &[u8]) -> Binary {
        Binary {
            signatures: Default::default(),
            code: code.to_vec(),
        }
    }

    #[test]
    fn no_truncation_or_changed_byte_is_loaded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ProgramCache::at(folder.path());
        let entry = cache.entry_for(&["key"]);
        entry.store(&binary(b"co\nde")).unwrap();
        assert_eq!(entry.load().unwrap().code, b"co\nde");
        let whole = fs::read(entry.path()).unwrap();
        for position in 0..whole.len() {
            let mut changed = whole.clone();
            changed[position] ^= 1;
            for damaged in [&whole[..position], &changed] {
                fs::write(entry.path(), damaged).unwrap();
                assert!(entry.load().is_none());
            }
        }
    }

    #[test]
    fn another_key_finds_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ProgramCache::at(folder.path());
        let old = cache.entry_for(&["driver 1", "2 source"]);
        let new = cache.entry_for(&["driver 12", " source"]);
        old.store(&binary(b"code")).unwrap();
        assert!(new.load().is_none());
        fs::rename(old.path(), new.path()).unwrap();
        assert!(new.load().is_none());
    }

    #[test]
    fn the_program_used_longest_ago_goes_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ProgramCache::at(folder.path()).limit(2500);
        let [a, b, c, huge] = ["a", "b", "c", "huge"].map(|key| cache.entry_for(&[key]));
        for (entry, age) in [(&a, 200), (&b, 100)] {
            entry.store(&binary(&[0; 1000])).unwrap();
            let file = fs::File::options().append(true).open(entry.path()).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age))
                .unwrap();
        }
        a.load().unwrap();
        c.store(&binary(&[0; 1000])).unwrap();
        huge.store(&binary(&[0; 3000])).unwrap();
        let kept = [a, b, c, huge].map(|entry| entry.load().is_some());
        assert_eq!(kept, [true, false, true, false]);
        assert!((2000..=2500).contains(&cache.size().unwrap()));
    }

    #[test]
    fn clearing_spares_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ProgramCache::at(folder.path());
        cache.entry_for(&["a"]).store(&binary(b"code")).unwrap();
        fs::write(folder.path().join("thesis.tex"), "").unwrap();
        assert_eq!(cache.clear().unwrap(), 1);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(
            ProgramCache::at(folder.path().join("absent"))
                .clear()
                .unwrap(),
            0
        );
    }
}
