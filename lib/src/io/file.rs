//! An open file whose tensors are listed, but not yet read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use super::block::{Extent, StoredElements};
use super::catalog::{Catalog, Entry, Item};
use super::named::unknown_name;
use super::{NamedTensors, format, gzip, shards};
use crate::base::error::{bail, ensure};
use crate::base::parallel;
use crate::{Descriptor, Device, Error, Layout, Result, Storage, Tensor};

/// A tensor file of any size. Opening it reads only its index, and it displays as a table of that.
pub struct TensorFile {
    path: PathBuf,
    /// One, unless the checkpoint is sharded.
    files: Vec<File>,
    catalog: Catalog,
}

impl TensorFile {
    /// Opens a file in any format that [`Tensor::load`] reads, a model's folder, or an index of shards.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_path(path.as_ref())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The entries that are no tensor of ours, and why.
    pub(crate) fn left_out(&self) -> impl Iterator<Item = (&String, &Error)> {
        self.catalog.entries.iter().filter_map(|entry| Some((&entry.name, entry.item.as_ref().err()?)))
    }

    /// The name, shape and dtype of each tensor, in order.
    pub fn descriptors(&self) -> Vec<Descriptor> {
        let describe = |entry: &Entry| {
            let (dtype, layout) = self.catalog.describe(entry.item.as_ref().ok()?);
            Some(Descriptor::new(&self.name_of(entry), layout.shape(), dtype, Device::Cpu))
        };
        self.catalog.entries.iter().filter_map(describe).collect()
    }

    /// Reads one tensor.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        let names: Vec<_> = self.catalog.entries.iter().map(|entry| self.name_of(entry)).collect();
        match names.iter().position(|known| known == name) {
            Some(index) => self.read(&self.catalog.entries[index], &mut Storages::new(&StoredElements::load)),
            None => Err(failure(&self.path, unknown_name(name, names.iter().map(String::as_str).collect()))),
        }
    }

    /// Reads every tensor. Those that share a storage in the file share one in memory.
    pub fn load(&self) -> Result<NamedTensors> {
        self.load_with(&StoredElements::load)
    }

    pub(super) fn load_with(&self, fetch: Fetch) -> Result<NamedTensors> {
        let (mut all, mut storages) = (NamedTensors::default(), Storages::new(fetch));
        storages.fetch_small(&self.catalog, &self.files);
        let has_readable = self.catalog.entries.iter().any(|entry| entry.item.is_ok());
        for entry in &self.catalog.entries {
            match &entry.item {
                Err(reason) if has_readable => drop(all.left_out.insert(self.name_of(entry), reason.clone())),
                _ => all.insert(self.name_of(entry), self.read(entry, &mut storages)?),
            }
        }
        Ok(all)
    }

    fn open_path(path: &Path) -> Result<Self> {
        let path = &match path.is_dir() {
            true => shards::weights_in(path).map_err(|error| failure(path, error))?,
            false => path.to_owned(),
        };
        let open = || {
            let file = open_file(path)?;
            let (files, catalog) = if shards::is_json(&Extent::whole(&file)?.first_bytes(&file)?) {
                shards::open(&file, path.parent().unwrap_or(path))?
            } else {
                let catalog = format::catalog(&file)?;
                (vec![file], catalog)
            };
            let mut names = HashSet::new();
            if let Some(entry) = catalog.entries.iter().find(|entry| !names.insert(&entry.name)) {
                bail!("two of its tensors are named `{}`", entry.name);
            }
            Ok(Self { path: path.to_owned(), files, catalog })
        };
        open().map_err(|error| failure(path, error))
    }

    pub(super) fn only(&self) -> Result<Tensor> {
        let entries = &self.catalog.entries;
        let is_tensor = |entry: &&Entry| entries.len() == 1 || !matches!(entry.item, Ok(Item::Numbers(_)));
        let problem = match entries.iter().filter(is_tensor).collect::<Vec<_>>().as_slice() {
            [entry] => return self.read(entry, &mut Storages::new(&StoredElements::load)),
            [] => "it holds no tensor".into(),
            several => {
                let first: Vec<_> = several.iter().take(3).map(|entry| entry.name.as_str()).collect();
                format!("it holds {} tensors, among them {first:?}; use Tensor::load_multi", several.len())
            }
        };
        Err(failure(&self.path, Error::new(problem)))
    }

    fn read(&self, entry: &Entry, storages: &mut Storages) -> Result<Tensor> {
        let tensor = match &entry.item {
            Ok(Item::Stored { block, layout }) => self.read_view(*block, layout, storages),
            Ok(Item::Decoded(tensor) | Item::Numbers(tensor)) => Ok(tensor.shallow_clone()),
            Err(reason) => Err(reason.clone()),
        };
        let tensor = match entry.name.as_str() {
            "" => tensor,
            name => {
                tensor.map(|tensor| tensor.named(name)).map_err(|error| error.context(format!("`{name}`")))
            }
        };
        tensor.map_err(|error| failure(&self.path, error))
    }

    fn read_view(&self, index: usize, layout: &Layout, storages: &mut Storages) -> Result<Tensor> {
        let block = &self.catalog.blocks[index];
        let storage = match storages.by_block.get(&index) {
            Some(storage) => storage.clone(),
            None => (storages.fetch)(block, &self.files[block.shard])?,
        };
        storages.by_block.insert(index, storage.clone());
        Tensor::from_storage(storage, block.dtype(), layout.clone())
    }

    /// A tensor without a name goes by its file's.
    fn name_of(&self, entry: &Entry) -> String {
        if !entry.name.is_empty() {
            return entry.name.clone();
        }
        let file = self.path.to_string_lossy();
        Path::new(file.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy().into()
    }
}

/// How a block gets into memory.
type Fetch<'a> = &'a (dyn Fn(&StoredElements, &File) -> Result<Storage> + Sync);

/// The blocks that one load has fetched so far.
struct Storages<'a> {
    fetch: Fetch<'a>,
    by_block: HashMap<usize, Storage>,
}

impl<'a> Storages<'a> {
    fn new(fetch: Fetch<'a>) -> Self {
        Self { fetch, by_block: HashMap::new() }
    }

    /// Fetches side by side the blocks that threads cannot share well. One that fails is met again, with its name.
    fn fetch_small(&mut self, catalog: &Catalog, files: &[File]) {
        let used = catalog.entries.iter().filter_map(|entry| match entry.item {
            Ok(Item::Stored { block, .. }) if !catalog.blocks[block].is_read_in_parallel() => Some(block),
            _ => None,
        });
        let (blocks, fetch) = (Vec::from_iter(BTreeSet::from_iter(used)), self.fetch);
        let fetched = parallel::map_ranges(blocks.len(), 1, |at| {
            let block = &catalog.blocks[blocks[at.start]];
            fetch(block, &files[block.shard])
        });
        self.by_block.extend(
            blocks.into_iter().zip(fetched).filter_map(|(block, storage)| Some((block, storage.ok()?))),
        );
    }
}

/// A file's content, unpacked if it is gzipped.
pub(super) fn open_file(path: &Path) -> Result<File> {
    // Opening a pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    gzip::unpacked(File::open(path)?)
}

pub(super) fn failure(path: &Path, error: Error) -> Error {
    error.context(format!("cannot load {}", path.display())).with_kind(crate::ErrorKind::InvalidFile)
}
