//! What `#[derive(Module)]` calls: each field gives an [`Outline`], and all else works on that.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use super::Mode;
use crate::io::{NamedTensors, dotted};
use crate::nn::Interpolation;
use crate::{DType, Device, Tensor};

/// A tensor, a module, a plain setting, or a collection of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a module",
    note = "give it #[derive(Module)], or give the field that holds it #[module(skip)]"
)]
pub trait Member {
    fn outline(&self) -> Outline;

    fn visit_tensors(&mut self, _visit: &mut dyn FnMut(&mut Tensor)) {}
}

/// A member as a tree of handles.
pub enum Outline {
    Tensor {
        tensor: Tensor,
        is_buffer: bool,
    },
    Mode(Mode),
    Setting(String),
    /// A field of this type, which is no member.
    Foreign(&'static str),
    /// A module, or a collection if it has no identity.
    Group {
        identity: Option<Identity>,
        members: Vec<(String, Outline)>,
    },
}

/// Tells a module from all others, for as long as it stays in place. Its first field has its address too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    address: usize,
    pub(crate) type_name: &'static str,
}

impl Identity {
    #[inline]
    pub fn of<M: ?Sized>(module: &M) -> Self {
        Self { address: (&raw const *module).addr(), type_name: std::any::type_name::<M>() }
    }
}

impl Outline {
    pub fn module(identity: Identity) -> Self {
        Self::Group { identity: Some(identity), members: Vec::new() }
    }

    fn collection() -> Self {
        Self::Group { identity: None, members: Vec::new() }
    }

    /// A group with one more member.
    pub fn with(mut self, name: &str, mut member: Self, is_buffer: bool) -> Self {
        if is_buffer {
            member.mark_as_buffer();
        }
        if let Self::Group { members, .. } = &mut self {
            members.push((name.to_owned(), member));
        }
        self
    }

    fn mark_as_buffer(&mut self) {
        match self {
            Self::Tensor { is_buffer, .. } => *is_buffer = true,
            Self::Group { members, .. } => members.iter_mut().for_each(|(_, member)| member.mark_as_buffer()),
            _ => {}
        }
    }

    /// Members named by their positions. Plain settings, of which there may be a whole vocabulary, become one.
    pub(crate) fn list(len: usize, item: &dyn Fn(usize) -> Self) -> Self {
        const SPELLED: usize = 4;
        let (mut list, mut settings) = (Self::collection(), Vec::new());
        for at in 0..len {
            let member = item(at);
            if let Self::Setting(text) = &member {
                settings.push(text.clone());
            } else {
                list = list.with(&at.to_string(), member, false);
            }
        }
        match settings.len() {
            count if count < len => list,
            ..=SPELLED => Self::Setting(format!("[{}]", settings.join(", "))),
            _ => Self::Setting(format!("[{len} values]")),
        }
    }

    fn map(mut entries: Vec<(String, &dyn Member)>) -> Self {
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.iter().fold(Self::collection(), |map, (key, member)| map.with(key, member.outline(), false))
    }

    /// Everything in the tree with its key, each group before its members.
    pub(crate) fn flattened(&self) -> Vec<(String, &Self)> {
        let (mut all, mut pending) = (Vec::new(), vec![(String::new(), self)]);
        while let Some((key, outline)) = pending.pop() {
            if let Self::Group { members, .. } = outline {
                pending.extend(members.iter().rev().map(|(name, member)| (dotted(&key, name), member)));
            }
            all.push((key, outline));
        }
        all
    }
}

/// A reference to a field. Its own methods apply to a member, and for any other type those of [`NoMember`] do.
pub struct Probe<R>(pub R);

impl<M: Member> Probe<&M> {
    #[inline]
    pub fn outline(self) -> Outline {
        self.0.outline()
    }
}

impl<M: Member> Probe<&mut M> {
    #[inline]
    pub fn visit_tensors(self, visit: &mut dyn FnMut(&mut Tensor)) {
        self.0.visit_tensors(visit);
    }
}

pub trait NoMember: Sized {
    fn outline(self) -> Outline;

    fn visit_tensors(self, _visit: &mut dyn FnMut(&mut Tensor)) {}
}

impl<R> NoMember for Probe<R> {
    fn outline(self) -> Outline {
        Outline::Foreign(std::any::type_name::<R>())
    }
}

impl Member for Tensor {
    fn outline(&self) -> Outline {
        Outline::Tensor { tensor: self.shallow_clone(), is_buffer: false }
    }

    fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        visit(self);
    }
}

impl Member for NamedTensors {
    fn outline(&self) -> Outline {
        self.iter().fold(Outline::collection(), |all, (name, tensor)| all.with(name, tensor.outline(), false))
    }

    fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        self.tensors_mut().for_each(visit);
    }
}

impl Member for Mode {
    fn outline(&self) -> Outline {
        Outline::Mode(self.shared())
    }
}

macro_rules! settings {
    ($($type:ty),*) => {$(
        impl Member for $type {
            fn outline(&self) -> Outline {
                Outline::Setting(self.to_string())
            }
        }
    )*};
}

settings!(
    bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, &str, String, DType, Device
);

impl Member for Interpolation {
    fn outline(&self) -> Outline {
        Outline::Setting(format!("{self:?}"))
    }
}

impl<M: Member> Member for Option<M> {
    fn outline(&self) -> Outline {
        self.as_ref().map_or_else(|| "None".outline(), M::outline)
    }

    fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        if let Some(member) = self {
            member.visit_tensors(visit);
        }
    }
}

impl<M: Member + ?Sized> Member for Box<M> {
    fn outline(&self) -> Outline {
        (**self).outline()
    }

    fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        (**self).visit_tensors(visit);
    }
}

macro_rules! lists {
    ($($type:ty $(where const $len:ident)?),*) => {$(
        impl<M: Member $(, const $len: usize)?> Member for $type {
            fn outline(&self) -> Outline {
                Outline::list(self.len(), &|at| self[at].outline())
            }

            fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
                for member in self {
                    member.visit_tensors(visit);
                }
            }
        }
    )*};
}

lists!([M], Vec<M>, [M; N] where const N);

macro_rules! tuples {
    ($(($($name:ident $at:tt),*)),*) => {$(
        impl<$($name: Member),*> Member for ($($name,)*) {
            fn outline(&self) -> Outline {
                let members = [$(&self.$at as &dyn Member),*];
                Outline::list(members.len(), &|at| members[at].outline())
            }

            fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
                $(self.$at.visit_tensors(visit);)*
            }
        }
    )*};
}

tuples!((A 0, B 1), (A 0, B 1, C 2), (A 0, B 1, C 2, D 3));

macro_rules! maps {
    ($($map:ident),*) => {$(
        impl<K: Display, M: Member> Member for $map<K, M> {
            fn outline(&self) -> Outline {
                Outline::map(self.iter().map(|(key, member)| (key.to_string(), member as _)).collect())
            }

            fn visit_tensors(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
                for member in self.values_mut() {
                    member.visit_tensors(visit);
                }
            }
        }
    )*};
}

maps!(BTreeMap, HashMap);
