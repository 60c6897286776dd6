//! Models that PyTorch has saved as programs.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::arguments::{Arguments, Given, items};
use super::bridge::{self, BridgeValue, Entry, Object, Reply};
use super::crossing::Crossing;
use super::input::Use;
use super::signature::{Signature, Supplied, Type};
use super::{Handle, Outputs, codes};
use crate::base::error::{bail, ensure};
use crate::{Device, Result};

/// A TorchScript module or an AOTInductor package.
///
/// Both are programs, which loading runs: open only files that you trust. [`Tensor::load_multi`] reads the weights
/// of a TorchScript file without running it.
///
/// [`Tensor::load_multi`]: crate::Tensor::load_multi
pub struct Model {
    path: PathBuf,
    object: Object,
    /// `None` for a package, which takes a flat list of tensors.
    methods: Option<Vec<Method>>,
}

struct Method {
    name: String,
    signature: Signature,
}

impl AsRef<Signature> for Method {
    fn as_ref(&self) -> &Signature {
        &self.signature
    }
}

impl Model {
    /// Loads what `torch.jit.save` wrote, with its parameters on `device`.
    pub fn load_torchscript(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Self::load(path.as_ref(), Some(device))
    }

    /// Loads the `.pt2` file that `torch._inductor.aoti_compile_and_package` wrote.
    pub fn load_aoti(path: impl AsRef<Path>) -> Result<Self> {
        Self::load(path.as_ref(), None)
    }

    fn load(path: &Path, script_device: Option<Device>) -> Result<Self> {
        let open = || {
            // Before a compile of several seconds.
            path.metadata()?;
            script_device.map(codes::cuda_ordinal).transpose()?;
            let models = bridge::tensors().and_then(|_| bridge::models())?;
            let file = BridgeValue::text(path.as_os_str().as_bytes());
            match script_device {
                Some(device) => models.load_script.call(&[file, BridgeValue::device(&device.to_string())]),
                None => models.load_package.call(&[file]),
            }
        };
        let mut replies = open().map_err(|error| error.context(path.display()))?.into_iter();
        let Some(Reply::Object(object)) = replies.next() else {
            bail!("{}: torch gave no model", path.display())
        };
        let mut methods = Vec::new();
        while let Some(Reply::Name(name)) = replies.next() {
            methods.extend(Signature::read(&mut replies).map(|signature| Method { name, signature }));
        }
        Ok(Self { path: path.to_owned(), object, methods: script_device.map(|_| methods) })
    }

    /// Runs the model. Gradients flow through a TorchScript module, to its inputs and its parameters.
    pub fn forward(&self, arguments: impl Arguments) -> Result<Outputs> {
        self.run("forward", &arguments)
    }

    /// Runs another method of a TorchScript module.
    pub fn call(&self, method: &str, arguments: impl Arguments) -> Result<Outputs> {
        self.run(method, &arguments)
    }

    /// The parameters of a TorchScript module, by name. A package has none that can be reached.
    pub fn parameters(&self) -> Result<Vec<(String, Handle)>> {
        let mut parameters = Vec::new();
        if self.methods.is_some() {
            let mut replies =
                bridge::models()?.script_parameters.call(&[BridgeValue::object(&self.object)])?.into_iter();
            while let (Some(Reply::Name(name)), Some(Reply::Tensor(object))) =
                (replies.next(), replies.next())
            {
                parameters.push((name, Handle::adopt(object, [], None)));
            }
        }
        Ok(parameters)
    }

    fn run(&self, method: &str, arguments: &dyn Arguments) -> Result<Outputs> {
        let outputs =
            self.cross(method, arguments).and_then(|(call, entry)| call.run(entry, "torch::Model", &[]));
        outputs.map_err(|error| error.context(format_args!("{}: {method}", self.path.display())))
    }

    fn cross<'a>(&self, name: &str, arguments: &'a dyn Arguments) -> Result<(Crossing<'a>, Entry)> {
        let (models, mut crossing) = (bridge::models()?, Crossing::default());
        crossing.add_subject(BridgeValue::object(&self.object));
        let Some(methods) = &self.methods else {
            ensure!(name == "forward", "a compiled package has only forward");
            for given in items(arguments) {
                check_package_input(given)?;
                crossing.add(given, &Type::Tensor, Use::Unknown)?;
            }
            return Ok((crossing, models.run_package));
        };
        let Some(method) = methods.iter().find(|method| method.name == name) else {
            bail!("its methods are {:?}", methods.iter().map(|method| &method.name).collect::<Vec<_>>())
        };
        let mut supplied = Supplied::default();
        supplied.add(arguments)?;
        supplied.choose(std::slice::from_ref(method))?;
        crossing.add_subject(BridgeValue::text(&method.name));
        crossing.bind(&method.signature, &supplied, |_| Use::Unknown)?;
        Ok((crossing, models.run_script))
    }
}

fn check_package_input(given: Given) -> Result<()> {
    let is_recorded = match given {
        Given::Tensor(tensor) => tensor.is_recorded(),
        Given::Handle(handle) => handle.is_recorded(),
        _ => bail!("a compiled package takes only tensors, one after another, not {given:?}"),
    };
    ensure!(
        !is_recorded,
        "an input requires a gradient, and a compiled package has no backward pass; call it inside no_grad"
    );
    Ok(())
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.methods.is_some() { "TorchScript module" } else { "AOTInductor package" };
        write!(f, "{kind} {}", self.path.file_name().unwrap_or_default().display())?;
        self.methods.iter().flatten().try_for_each(|method| write!(f, "\n  {}", method.signature.text))
    }
}
