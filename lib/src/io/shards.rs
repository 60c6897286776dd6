//! A model's folder, and a checkpoint that is cut into shards, as Transformers saves them.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::catalog::Catalog;
use super::file::open_file;
use super::{foreign, format};
use crate::Result;
use crate::base::error::{bail, ensure};

const MAX_INDEX_BYTES: u64 = 64 << 20;

/// What Transformers looks for in a folder, in its order.
const USUAL_NAMES: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
];
/// The endings of other weights, best first.
const ENDINGS: [&str; 7] = [".index.json", ".safetensors", ".bin", ".pt", ".pth", ".npz", ".ot"];

#[derive(Deserialize)]
struct Index {
    /// The shard of each tensor.
    weight_map: IndexMap<String, String>,
}

/// The file of a folder that holds its weights, or lists their shards.
pub(super) fn weights_in(folder: &Path) -> Result<PathBuf> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        names.insert(entry?.file_name().to_string_lossy().into_owned());
    }
    // macOS puts a hidden twin beside each file on a foreign disk.
    names.retain(|name| !name.starts_with('.'));
    if let Some(name) = USUAL_NAMES.iter().find(|name| names.contains(**name)) {
        return Ok(folder.join(name));
    }
    for ending in ENDINGS {
        match Vec::from_iter(names.iter().filter(|name| name.ends_with(ending))).as_slice() {
            [] => {}
            [first, ..] if first.contains("-of-0") && ending != ".index.json" => {
                bail!(
                    "it has the shard {first}, but not the index, model{ending}.index.json, that lists them all"
                )
            }
            [only] => return Ok(folder.join(only)),
            [first, second, ..] => bail!("it holds both {first} and {second}; name the file to load"),
        }
    }
    bail!("it is a folder with no weights: no file in it ends in {}", ENDINGS.join(", "))
}

/// Whether a file that starts like this is a JSON object.
pub(super) fn is_json(start: &[u8]) -> bool {
    let (text, ..) = encoding_rs::UTF_8.decode(start);
    let is_text = !text.contains('\0');
    is_text
        && text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

/// The shards that an index lists, and one catalog of them all.
pub(super) fn open(mut index: &File, folder: &Path) -> Result<(Vec<File>, Catalog)> {
    ensure!(index.metadata()?.len() <= MAX_INDEX_BYTES, "it is JSON, above the limit of 64 MiB for an index");
    let mut bytes = Vec::new();
    index.read_to_end(&mut bytes)?;
    let Index { weight_map } = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| foreign(error).context("it is JSON, but no index of a checkpoint's shards"))?;
    ensure!(!weight_map.is_empty(), "the index lists no tensor");

    let (mut files, mut all) = (Vec::new(), Catalog::default());
    for shard in BTreeSet::from_iter(weight_map.values()) {
        let (file, mut catalog) =
            open_shard(folder, shard).map_err(|error| error.context(format!("shard {shard}")))?;
        // Of a tensor that is in two shards, the index says which counts.
        catalog.entries.retain(|entry| weight_map.get(&entry.name).is_none_or(|listed| listed == shard));
        all.append(catalog, files.len());
        files.push(file);
    }
    let present: HashSet<&String> = all.entries.iter().map(|entry| &entry.name).collect();
    if let Some((name, shard)) = weight_map.iter().find(|(name, _)| !present.contains(name)) {
        bail!("the index lists `{name}` in {shard}, which has no such tensor");
    }
    Ok((files, all))
}

fn open_shard(folder: &Path, shard: &str) -> Result<(File, Catalog)> {
    let is_within = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(Path::new(shard).components().all(is_within), "it is outside the folder of the index");
    let file = open_file(&folder.join(shard))?;
    let catalog = format::catalog(&file)?;
    Ok((file, catalog))
}
