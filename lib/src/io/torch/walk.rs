//! Finds the tensors in a pickle, and names each by its path, as `state_dict` does.

use std::collections::HashMap;

use super::pickle::{Id, Object, Pickle, Pickled};
use super::{StorageId, Storages, encoding, last_name};
use crate::base::error::{bail, ensure};
use crate::io::block::Encoding;
use crate::io::catalog::{Catalog, Entry, Item};
use crate::layout::MAX_RANK;
use crate::{Error, Layout, Result, Tensor};

const MAX_DEPTH: usize = 200;
const MAX_ENTRIES: usize = 1 << 20;
/// Shared values let a small pickle describe a huge tree. This much work is allowed for each of its bytes.
const WORK_PER_BYTE: u64 = 256;
/// Work is counted in the bytes of the names and lists that are made.
const MAX_WORK: u64 = 1 << 28;

/// The dicts in which an `nn.Module` keeps its parts. They are not in its names.
const MODULE_DICTS: [&str; 3] = ["_parameters", "_buffers", "_modules"];

pub(super) fn catalog(pickle: &Pickle, storages: &Storages) -> Result<Catalog> {
    let work_left = (pickle.len * WORK_PER_BYTE).min(MAX_WORK);
    let mut walk = Walk {
        pickle,
        storages,
        catalog: Catalog::default(),
        blocks: HashMap::new(),
        ancestors: Vec::new(),
        work_left,
    };
    walk.visit(pickle.root, "", Place::Data)?;
    Ok(walk.catalog)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Among dicts and lists, where numbers are worth keeping.
    Data,
    /// Within an object, whose numbers are its settings.
    Attributes,
}

struct Walk<'a> {
    pickle: &'a Pickle,
    storages: &'a Storages<'a>,
    catalog: Catalog,
    /// The catalog's block for each storage key.
    blocks: HashMap<&'a str, usize>,
    ancestors: Vec<Id>,
    work_left: u64,
}

/// The arguments from which PyTorch would rebuild a tensor.
struct View<'a> {
    storage: StorageId<'a>,
    encoding: Encoding,
    shape: Vec<usize>,
    strides: Vec<isize>,
    offset: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, id: Id, path: &str, place: Place) -> Result<()> {
        self.spend(1 + path.len() + size_of_val(self.pickle.list(id)))?;
        ensure!(self.ancestors.len() < MAX_DEPTH, "its pickle is nested more than {MAX_DEPTH} deep");
        if self.ancestors.contains(&id) {
            return Ok(());
        }
        self.ancestors.push(id);
        match (&self.pickle.values[id], self.numbers(id)) {
            (_, Some(numbers)) if place == Place::Data => self.add(path, Ok(Item::Numbers(numbers)))?,
            (Pickled::List(items), None) => self.visit_items(items, path, place)?,
            (Pickled::Dict(pairs), _) => self.visit_pairs(pairs, path, place)?,
            (Pickled::Object(object), _) => self.visit_object(object, path, place)?,
            _ => {}
        }
        self.ancestors.pop();
        Ok(())
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        ensure!(bytes as u64 <= self.work_left, "its pickle repeats itself beyond any real checkpoint");
        self.work_left -= bytes as u64;
        Ok(())
    }

    fn visit_items(&mut self, items: &[Id], path: &str, place: Place) -> Result<()> {
        items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| self.visit(*item, &child(path, &index.to_string()), place))
    }

    fn visit_pairs(&mut self, pairs: &[Id], path: &str, place: Place) -> Result<()> {
        for (position, &[key, value]) in pairs.as_chunks().0.iter().enumerate() {
            let path = match &self.pickle.values[key] {
                Pickled::Text(key) if place == Place::Attributes && MODULE_DICTS.contains(&key.as_str()) => {
                    path.into()
                }
                Pickled::Text(key) => child(path, key),
                Pickled::Int(key) => child(path, &key.to_string()),
                _ => child(path, &format!("#{position}")),
            };
            self.visit(value, &path, place)?;
        }
        Ok(())
    }

    fn visit_object(&mut self, object: &Object, path: &str, place: Place) -> Result<()> {
        let pickle = self.pickle;
        let (mut callable, mut arguments) = (pickle.text(object.callable), pickle.list(object.arguments));
        if let ("_rebuild_from_type_v2", [inner, _subclass, inner_arguments, ..]) =
            (last_name(callable), arguments)
        {
            (callable, arguments) = (pickle.text(*inner), pickle.list(*inner_arguments));
        }
        match (last_name(callable), arguments) {
            (name @ ("_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_tensor_v3"), _) => {
                let item = match self.view(name, arguments) {
                    Ok(view) => {
                        Ok(self.store(view).map_err(|error| error.context(format!("tensor `{path}`")))?)
                    }
                    Err(unsupported) => Err(unsupported),
                };
                self.add(path, item)
            }
            ("_rebuild_parameter" | "_rebuild_parameter_with_state" | "Size", [data, ..]) => {
                self.visit(*data, path, place)
            }
            (name, _) if name.starts_with("_rebuild_") || name == "_reconstruct" || name == "_frombuffer" => {
                self.add(
                    path,
                    Err(Error::new(format!("it is no dense tensor, but made by `{callable:.80}`"))),
                )
            }
            // Python 2 passes the items as a list of pairs.
            ("OrderedDict", [pairs]) => {
                self.spend(pickle.list(*pairs).len())?;
                let pairs = pickle.list(*pairs).iter().flat_map(|pair| pickle.list(*pair).iter().take(2));
                self.visit_pairs(&Vec::from_iter(pairs.copied()), path, place)
            }
            // A dict's state, such as a state dict's `_metadata`, is no part of its content.
            _ if !object.pairs.is_empty() => self.visit_pairs(&object.pairs, path, place),
            _ => {
                self.visit_items(&object.items, path, place)?;
                self.visit_items(arguments, path, Place::Attributes)?;
                object.state.map_or(Ok(()), |state| self.visit(state, path, Place::Attributes))
            }
        }
    }

    fn view(&self, rebuilder: &str, arguments: &[Id]) -> Result<View<'a>> {
        let pickle = self.pickle;
        let malformed = || Error::new("its description is malformed");
        let sizes = |id: Id| -> Result<Vec<usize>> {
            let sizes = pickle.list(id).iter().take(MAX_RANK + 1);
            sizes.map(|size| pickle.size(*size).ok_or_else(malformed)).collect()
        };
        let [storage, offset, shape, strides, rest @ ..] = arguments else { return Err(malformed()) };
        let storage = StorageId::parse(pickle, &pickle.values[*storage]).ok_or_else(malformed)?;
        let (encoding, flags) = match (rebuilder, rest) {
            ("_rebuild_tensor_v3", [_requires_grad, _hooks, dtype, flags @ ..]) => {
                (encoding(last_name(pickle.text(*dtype)))?, flags.first())
            }
            _ => (encoding(storage.class)?, rest.get(2)),
        };
        if let Some(Pickled::Dict(flags)) = flags.map(|flags| &pickle.values[*flags]) {
            ensure!(
                flags.is_empty(),
                "it is lazily negated or conjugated; call resolve_neg().resolve_conj() on it before saving"
            );
        }
        let strides = sizes(*strides)?.into_iter().map(usize::cast_signed).collect();
        let offset = pickle.size(*offset).ok_or_else(malformed)?;
        Ok(View { storage, encoding, shape: sizes(*shape)?, strides, offset })
    }

    fn store(&mut self, view: View<'a>) -> Result<Item> {
        let blocks = &mut self.catalog.blocks;
        let block = *self.blocks.entry(view.storage.key).or_insert(blocks.len());
        if block == blocks.len() {
            blocks.push(self.storages.block(&view.storage, view.encoding)?);
        }
        // An empty storage has no type to disagree about.
        if blocks[block].encoding != view.encoding && blocks[block].count > 0 {
            bail!("it views a storage of another type");
        }
        let layout = Layout::within(&view.shape, &view.strides, view.offset, blocks[block].count)?;
        Ok(Item::Stored { block, layout })
    }

    /// A number, or a list of nothing but numbers, as a tensor.
    fn numbers(&self, id: Id) -> Option<Tensor> {
        let int =
            |id: &Id| if let Pickled::Int(number) = self.pickle.values[*id] { Some(number) } else { None };
        let float = |id: &Id| match self.pickle.values[*id] {
            Pickled::Float(number) => Some(number),
            _ => int(id).map(|number| number as f64),
        };
        match &self.pickle.values[id] {
            Pickled::Bool(flag) => Some(Tensor::new(*flag)),
            Pickled::Int(number) => Some(Tensor::new(*number)),
            Pickled::Float(number) => Some(Tensor::new(*number)),
            Pickled::List(items) if !items.is_empty() => {
                match items.iter().map(int).collect::<Option<Vec<_>>>() {
                    Some(ints) => Some(Tensor::from_vec(ints, [items.len()])),
                    None => Some(Tensor::from_vec(
                        items.iter().map(float).collect::<Option<Vec<_>>>()?,
                        [items.len()],
                    )),
                }
            }
            _ => None,
        }
    }

    fn add(&mut self, path: &str, item: Result<Item>) -> Result<()> {
        ensure!(
            self.catalog.entries.len() < MAX_ENTRIES,
            "it has more than {MAX_ENTRIES} entries, which is the limit"
        );
        self.catalog.entries.push(Entry { name: path.into(), item });
        Ok(())
    }
}

fn child(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}
