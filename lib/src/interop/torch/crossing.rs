//! One trip across the border: arguments go out, and results come back.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::arguments::{Given, items};
use super::bridge::{Autograd, BridgeValue, Entry, Object, Replies};
use super::gradient::Lineage;
use super::input::{Input, Use};
use super::signature::{Parameter, Signature, Supplied, Type};
use super::{Handle, Outputs, codes};
use crate::base::error::{bail, ensure};
use crate::base::host::check_interrupt;
use crate::interop::runs_backwards;
use crate::storage::Locks;
use crate::{Result, Scalar, Storage, Tensor, is_grad_enabled};

/// The arguments of a call, with all that they point at.
#[derive(Default)]
pub(super) struct Crossing<'a> {
    values: SmallVec<[BridgeValue; 8]>,
    inputs: SmallVec<[Input<'a>; 3]>,
    texts: Vec<String>,
    /// Whether the signature says that any parameter is written.
    writes: bool,
}

impl<'a> Crossing<'a> {
    /// Says what to run, before the arguments: an operator, or a model and then its method.
    pub fn add_subject(&mut self, subject: BridgeValue) {
        self.values.push(subject);
    }

    /// Adds an argument for each parameter of a signature that they fit.
    pub fn bind(
        &mut self,
        signature: &Signature,
        supplied: &Supplied<'a>,
        use_of: impl Fn(&Parameter) -> Use,
    ) -> Result<()> {
        self.writes = signature.writes;
        for (at, parameter) in signature.parameters.iter().enumerate() {
            match supplied.for_parameter(at, parameter) {
                Some(given) => self.add(given, &parameter.kind, use_of(parameter))?,
                None => self.values.push(BridgeValue::DEFAULT),
            }
        }
        Ok(())
    }

    pub fn add(&mut self, given: Given<'a>, kind: &Type, usage: Use) -> Result<()> {
        let value = match (given, kind) {
            (Given::None, _) => BridgeValue::NONE,
            (_, Type::Optional(inner)) => return self.add(given, inner, usage),
            (Given::Tensor(tensor), _) => self.keep(self.lend(tensor, usage)?, Some(tensor), usage),
            (Given::Handle(handle), _) => self.keep(Cow::Borrowed(handle), None, usage),
            (Given::List(list), Type::List(item, _)) => return self.add_list(items(list), item, usage),
            (Given::List(list), _) => return self.add_list(items(list), kind, usage),
            (_, Type::List(item, repeats)) => {
                return self.add_list(std::iter::repeat_n(given, *repeats), item, usage);
            }
            (Given::Scalar(number), Type::Float) => BridgeValue::scalar(Scalar::Float(number.to_f64())),
            (Given::Scalar(number), _) => BridgeValue::scalar(number),
            (Given::Text(name), Type::Device) => BridgeValue::device(name),
            (Given::Text(text), _) => kind.code_of(text).map_or(BridgeValue::text(text), BridgeValue::scalar),
            (Given::DType(dtype), _) => BridgeValue::scalar(codes::of_dtype(dtype)),
            (Given::Device(device), _) => {
                codes::cuda_ordinal(device)?;
                BridgeValue::device(self.texts.push_mut(device.to_string()))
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
        self.values.push(BridgeValue::list(list.clone().count()));
        list.try_for_each(|given| self.add(given, item, usage))
    }

    #[inline]
    fn lend(&self, tensor: &'a Tensor, usage: Use) -> Result<Cow<'a, Handle>> {
        let storage = tensor.raw_storage();
        let is_reversed = runs_backwards(tensor.layout());
        if usage == Use::Read && !self.writes && !is_reversed && !tensor.is_recorded() {
            return Handle::twin_of(tensor).map(Cow::Borrowed);
        }
        ensure!(
            !(is_reversed && usage.writes()),
            "{} has strides {:?}, and torch has no negative strides, so it would write to a copy. Pass \
             contiguous(), and copy_ the result back",
            tensor.describe(),
            tensor.strides()
        );
        if is_reversed || (usage == Use::Unknown && !storage.is_writable()) {
            return Handle::lend_copy(tensor).map(Cow::Owned);
        }
        // torch refuses a write that overlaps a read only if it knows that the two alias.
        let mut earlier = self.inputs.iter().map(|input| &*input.handle);
        let is_sibling = |handle: &&Handle| handle.storage().is_some_and(|other| other.id() == storage.id());
        Handle::lend(tensor, if self.writes { earlier.find(is_sibling) } else { None }).map(Cow::Owned)
    }

    #[inline]
    fn keep(&mut self, handle: Cow<'a, Handle>, ours: Option<&'a Tensor>, usage: Use) -> BridgeValue {
        let value = BridgeValue::tensor(handle.object());
        self.inputs.push(Input { handle, ours, usage });
        value
    }

    /// Calls `entry`. Gradients name the step `label`, and results take their `names` in turn.
    pub fn run(&self, entry: Entry, label: &'static str, names: &'static [String]) -> Result<Outputs> {
        check_interrupt();
        let replies = if self.inputs.iter().all(|input| input.usage == Use::Read) {
            self.run_locked(entry)?
        } else {
            self.run_writing(entry)?
        };
        Ok(Outputs::gather(replies, names, label, self))
    }

    #[inline(always)]
    fn run_locked(&self, entry: Entry) -> Result<Replies> {
        self.inputs.iter().try_for_each(Input::prepare)?;
        let _locks = Locks::new(self.inputs.iter().filter_map(Input::access))?;
        let replies = entry.call_with(self.autograd(), &self.values);
        for input in self.inputs.iter().filter(|input| input.usage.writes()) {
            input.handle.note_torch_wrote();
        }
        replies
    }

    fn run_writing(&self, entry: Entry) -> Result<Replies> {
        self.check_gradients()?;
        let used_for = |usage| self.inputs.iter().filter(move |input| input.usage == usage);
        for written in used_for(Use::Write) {
            self.inputs.iter().try_for_each(|other| written.check_overlap(other))?;
        }
        let versions: Vec<_> =
            used_for(Use::Unknown).map(|input| input.handle.object().inspect().version()).collect();
        let replies = self.run_locked(entry)?;
        used_for(Use::Write).try_for_each(Input::check_layout)?;
        used_for(Use::Unknown)
            .zip(versions)
            .try_for_each(|(input, version)| input.check_model_write(version))?;
        Ok(replies)
    }

    /// An operator on unrecorded tensors of ours has no use for torch's autograd, which costs time to pass through.
    fn autograd(&self) -> Autograd {
        let is_plain =
            |input: &Input| input.usage != Use::Unknown && input.ours.is_some_and(|ours| !ours.is_recorded());
        if !self.inputs.is_empty() && self.inputs.iter().all(is_plain) {
            Autograd::Bypassed
        } else {
            Autograd::current()
        }
    }

    /// A tensor that the call gave, as one of ours, and as a handle if that has more to it.
    ///
    /// Its storage may be an input's, or that of the `previous` result.
    pub fn receive(&self, object: Object, previous: Option<&Storage>) -> (Result<Tensor>, Option<Handle>) {
        let view = object.inspect();
        let holds = |storage: &&Storage| view.lies_in(storage);
        let handles = self.inputs.iter().map(|input| &*input.handle);
        let source = self.inputs.iter().find(|input| input.handle.storage().filter(holds).is_some());
        let storage = source.and_then(|input| input.handle.storage()).or(previous.filter(holds));
        let viewed = source.and_then(|input| input.ours).filter(|ours| holds(&ours.raw_storage()));
        let tensor = view.to_tensor(storage, viewed);

        let is_ours = viewed.is_some() || self.inputs.iter().all(|input| input.ours.is_some());
        if is_ours && tensor.is_ok() && !view.requires_grad() {
            return (tensor, None);
        }
        let storage = tensor.as_ref().ok().map(Tensor::raw_storage).or(storage);
        let mut handle = Handle::adopt(object, handles.clone(), storage);
        if handle.requires_grad() {
            handle.lineage = Some(Lineage::of_call(handles, &handle));
        }
        (tensor.or_else(|_| handle.values()), Some(handle))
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
