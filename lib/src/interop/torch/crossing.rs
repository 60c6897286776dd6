//! One trip across the border: arguments go out, and results come back.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::arguments::{Given, items};
use super::bridge::{Entry, Object, Value};
use super::gradient::Lineage;
use super::signature::{Parameter, Signature, Supplied, Type};
use super::{Handle, Outputs, codes};
use crate::error::{bail, ensure};
use crate::host::check_interrupt;
use crate::interop::runs_backwards;
use crate::storage::{Access, Locks};
use crate::{Result, Scalar, Storage, Tensor, is_grad_enabled};

/// What libtorch does with a tensor argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
    /// It is written, but no gradient flows into it.
    Statistics,
    /// It goes to a model, which does not say what it writes.
    Unknown,
}

struct Input<'a> {
    handle: Cow<'a, Handle>,
    /// The tensor of ours that the handle was made from for this call.
    ours: Option<&'a Tensor>,
    usage: Use,
}

/// The arguments of a call, with all that they point at.
pub(super) struct Crossing<'a> {
    values: SmallVec<[Value; 12]>,
    inputs: SmallVec<[Input<'a>; 3]>,
    texts: Vec<String>,
    writes: bool,
}

impl<'a> Crossing<'a> {
    /// `subject` says what to run: an operator, or a model and its method.
    pub fn new(subject: &[Value]) -> Self {
        Self {
            values: SmallVec::from_slice(subject),
            inputs: SmallVec::new(),
            texts: Vec::new(),
            writes: false,
        }
    }

    /// Adds an argument for each parameter of a signature that they fit.
    pub fn bind(
        &mut self,
        signature: &Signature,
        supplied: &Supplied<'a>,
        use_of: impl Fn(&Parameter) -> Use,
    ) -> Result<()> {
        self.writes = signature.parameters.iter().any(|parameter| parameter.is_written);
        for (at, parameter) in signature.parameters.iter().enumerate() {
            match supplied.for_parameter(at, parameter) {
                Some(given) => self.add(given, &parameter.kind, use_of(parameter))?,
                None => self.values.push(Value::DEFAULT),
            }
        }
        Ok(())
    }

    pub fn add(&mut self, given: Given<'a>, kind: &Type, usage: Use) -> Result<()> {
        let value = match (given, kind) {
            (Given::None, _) => Value::NONE,
            (_, Type::Optional(inner)) => return self.add(given, inner, usage),
            (Given::Tensor(tensor), _) => {
                self.keep(Cow::Owned(self.lend(tensor, usage)?), Some(tensor), usage)
            }
            (Given::Handle(handle), _) => self.keep(Cow::Borrowed(handle), None, usage),
            (Given::List(list), Type::List(item, _)) => return self.add_list(items(list), item, usage),
            (Given::List(list), _) => return self.add_list(items(list), kind, usage),
            (_, Type::List(item, repeats)) => {
                return self.add_list(std::iter::repeat_n(given, *repeats), item, usage);
            }
            (Given::Scalar(number), Type::Float) => Value::scalar(Scalar::Float(number.to_f64())),
            (Given::Scalar(number), _) => Value::scalar(number),
            (Given::Text(name), Type::Device) => Value::device(name),
            (Given::Text(text), _) => kind.code_of(text).map_or(Value::text(text), Value::scalar),
            (Given::DType(dtype), _) => Value::scalar(codes::of_dtype(dtype)),
            (Given::Device(device), _) => {
                codes::cuda_ordinal(device)?;
                Value::device(self.texts.push_mut(device.to_string()))
            }
            (Given::Keyword(name, _), _) => bail!("the keyword argument {name:?} cannot be in a list"),
        };
        self.values.push(value);
        Ok(())
    }

    fn add_list(
        &mut self,
        mut list: impl Iterator<Item = Given<'a>> + Clone,
        item: &Type,
        usage: Use,
    ) -> Result<()> {
        self.values.push(Value::list(list.clone().count()));
        list.try_for_each(|given| self.add(given, item, usage))
    }

    fn lend(&self, tensor: &Tensor, usage: Use) -> Result<Handle> {
        let storage = tensor.raw_storage();
        let is_reversed = runs_backwards(tensor.layout());
        ensure!(
            !(is_reversed && usage.writes()),
            "{} has strides {:?}, and torch has no negative strides, so it would write to a copy. Pass \
             contiguous(), and copy_ the result back",
            tensor.describe(),
            tensor.strides()
        );
        if is_reversed || (usage == Use::Unknown && !storage.is_writable()) {
            return Handle::lend_copy(tensor);
        }
        // torch refuses a write that overlaps a read only if it knows that the two alias.
        let mut earlier = self.inputs.iter().map(|input| &*input.handle);
        let is_sibling = |handle: &&Handle| handle.storage().is_some_and(|other| other.id() == storage.id());
        Handle::lend(tensor, if self.writes { earlier.find(is_sibling) } else { None })
    }

    fn keep(&mut self, handle: Cow<'a, Handle>, ours: Option<&'a Tensor>, usage: Use) -> Value {
        let value = Value::tensor(handle.object());
        self.inputs.push(Input { handle, ours, usage });
        value
    }

    /// Calls `entry`. Gradients name the step `label`, and results take their `names` in turn.
    pub fn run(&self, entry: Entry, label: &'static str, names: &[String]) -> Result<Outputs> {
        check_interrupt();
        self.check_gradients()?;
        let unknown = self.inputs.iter().filter(|input| input.usage == Use::Unknown);
        let versions: Vec<_> =
            unknown.map(|input| (input, input.handle.object().inspect().version())).collect();

        for input in &self.inputs {
            input.prepare()?;
        }
        let access = |input: &Input| if input.usage.writes() { Access::Write } else { Access::Read };
        let locks = Locks::new(
            self.inputs.iter().filter_map(|input| Some((input.handle.storage()?, access(input)))),
        )?;
        let replies = entry.call(&self.values);
        self.inputs
            .iter()
            .filter(|input| input.usage.writes())
            .for_each(|input| input.handle.note_torch_wrote());
        drop(locks);

        let replies = replies?;
        self.inputs.iter().filter(|input| input.usage == Use::Write).try_for_each(Input::check_layout)?;
        versions.into_iter().try_for_each(|(input, version)| input.check_model_write(version))?;
        Ok(Outputs::gather(replies, names, label, self))
    }

    /// Wraps a tensor that the call gave, whose storage may be an input's or the `previous` result's.
    pub fn receive(&self, object: Object, previous: Option<&Handle>) -> Handle {
        let inputs = self.inputs.iter().map(|input| &*input.handle);
        let mut handle = Handle::adopt(object, inputs.clone().chain(previous));
        if handle.requires_grad() {
            handle.lineage = Some(Lineage::of_call(inputs, &handle));
        }
        handle
    }

    /// The input of ours that a result is a view of.
    pub fn viewed_by(&self, result: &Handle) -> Option<&Tensor> {
        let id = result.storage()?.id();
        self.inputs.iter().filter_map(|input| input.ours).find(|ours| ours.raw_storage().id() == id)
    }

    /// Refuses a write in torch's graph that ours would have to know of, or the reverse.
    fn check_gradients(&self) -> Result<()> {
        let written = || self.inputs.iter().filter(|input| input.usage == Use::Write);
        if !is_grad_enabled() || written().next().is_none() {
            return Ok(());
        }
        let writes_ours = written().any(|input| input.ours.is_some());
        let is_cut =
            |input: &Input| input.handle.reaches_our_graph() || (writes_ours && input.handle.requires_grad());
        ensure!(
            !self.inputs.iter().any(is_cut),
            "an argument requires a gradient, which cannot follow an in-place operator across the border. Call \
             the form that returns a new tensor, or call this one inside no_grad"
        );
        Ok(())
    }
}

impl Use {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Statistics)
    }
}

impl Input<'_> {
    fn prepare(&self) -> Result<()> {
        ensure!(
            !self.usage.writes() || self.handle.storage().is_none_or(Storage::is_writable),
            "it writes to a tensor that is read-only, or is a copy made of one with negative strides; pass a clone"
        );
        self.handle.hand_over()
    }

    /// The layout of our tensor is fixed, so a change to that of its twin would be lost.
    fn check_layout(&self) -> Result<()> {
        let Some(ours) = self.ours else { return Ok(()) };
        let theirs = self.handle.object().inspect();
        let layout = theirs.layout()?;
        let same_steps = layout.axes().zip(ours.layout().axes()).all(|(new, old)| new.0 <= 1 || new == old);
        let same_place = theirs.lies_in(ours.raw_storage()) && layout.offset() == ours.offset() && same_steps;
        ensure!(
            layout.shape() == ours.dims() && (same_place || ours.numel() == 0),
            "it would change the shape or strides of {}, which are fixed; call the form that returns a new tensor",
            ours.describe()
        );
        Ok(())
    }

    /// Accounts for what a model wrote to an input that had `version`.
    fn check_model_write(&self, version: u32) -> Result<()> {
        let (theirs, Some(storage)) = (self.handle.object().inspect(), self.handle.storage()) else {
            return Ok(());
        };
        let was_written = theirs.version() != version;
        if was_written {
            storage.mark_written();
            self.handle.note_torch_wrote();
        }
        let Some(ours) = self.ours else { return Ok(()) };
        ensure!(
            ours.requires_grad() || !theirs.requires_grad(),
            "the model wrote a value with a gradient into its input {}; call it inside no_grad",
            ours.describe()
        );
        // Compiled models write without counting a version.
        let is_copy = storage.id() != ours.raw_storage().id();
        ensure!(
            !is_copy || !(was_written || self.handle.values(None)?.to_bytes() != ours.to_bytes()),
            "the model writes to its input {}, which is read-only or has negative strides; pass a clone",
            ours.describe()
        );
        Ok(())
    }
}
