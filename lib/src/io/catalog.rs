//! What a file holds, known before its data is read. Every format is read into this one form.

use super::block::StoredElements;
use crate::base::error::ensure;
use crate::{DType, Layout, Result, Tensor};

#[derive(Default)]
pub(super) struct Catalog {
    pub blocks: Vec<StoredElements>,
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    /// Empty where the format has no names.
    pub name: String,
    /// Or why it cannot be loaded, which stops no other entry.
    pub item: Result<Item>,
}

pub(super) enum Item {
    /// A view of one of the catalog's blocks.
    Stored { block: usize, layout: Layout },
    /// Decoded already: a table or an image.
    Decoded(Tensor),
    /// Plain numbers that a checkpoint keeps beside its tensors, such as an epoch.
    Numbers(Tensor),
}

impl Catalog {
    pub fn of_tensor(tensor: Tensor) -> Self {
        Self {
            blocks: Vec::new(),
            entries: vec![Entry { name: String::new(), item: Ok(Item::Decoded(tensor)) }],
        }
    }

    /// Adds a tensor that has a block to itself.
    pub fn add(&mut self, name: &str, stored: Result<(StoredElements, Layout)>) {
        let item = stored.map(|(block, layout)| {
            self.blocks.push(block);
            Item::Stored { block: self.blocks.len() - 1, layout }
        });
        self.entries.push(Entry { name: name.to_owned(), item });
    }

    /// Adds all that the file numbered `shard` holds.
    pub fn append(&mut self, other: Self, shard: usize) {
        for mut entry in other.entries {
            if let Ok(Item::Stored { block, .. }) = &mut entry.item {
                *block += self.blocks.len();
            }
            self.entries.push(entry);
        }
        for mut block in other.blocks {
            block.shard = shard;
            self.blocks.push(block);
        }
    }

    pub fn describe<'a>(&self, item: &'a Item) -> (DType, &'a Layout) {
        match item {
            Item::Stored { block, layout } => (self.blocks[*block].dtype(), layout),
            Item::Decoded(tensor) | Item::Numbers(tensor) => (tensor.dtype(), tensor.layout()),
        }
    }

    /// Refuses blocks that overlap, with which a small file could fill the memory.
    pub fn check_fits(&self, file_len: u64) -> Result<()> {
        let claimed = self.blocks.iter().map(StoredElements::len_in_file).fold(0, u64::saturating_add);
        ensure!(claimed <= file_len, "its tensors claim {claimed} bytes, but the file has {file_len}");
        Ok(())
    }
}
