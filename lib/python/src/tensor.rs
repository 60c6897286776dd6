//! The class `Tensor`, and `from_dlpack`.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule, PyComplex, PyDict, PyTuple};
use tensorbook::dlpack::{Copying, DLDevice, VERSION};
use tensorbook::prelude::*;

use crate::capsule::{self, buffer_error};
use crate::{display, raising};

/// A strided tensor, which NumPy and PyTorch can share through DLPack.
#[pyclass(name = "Tensor", module = "tensorbook", frozen)]
pub struct PyTensor(pub Tensor);

#[pymethods]
impl PyTensor {
    #[new]
    #[pyo3(signature = (shape, data, dtype=None))]
    fn new(shape: Vec<isize>, data: &Bound<PyAny>, dtype: Option<&str>) -> PyResult<Self> {
        let dtype = dtype.map(dtype_named).transpose()?;
        let items = data.try_iter()?.collect::<PyResult<Vec<_>>>()?;
        raising(|| {
            let flat = flat_tensor(&items)?;
            let converted = flat.to(dtype.unwrap_or(flat.dtype()));
            if converted.dtype().is_integer() && converted.to_vec::<f64>() != flat.to_vec::<f64>() {
                return Err(PyValueError::new_err(format!(
                    "{} cannot hold all of the data",
                    converted.dtype()
                )));
            }
            Ok(Self(converted.reshape(shape)))
        })
    }

    /// The size of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.layout().shape())
    }

    /// The step along each axis, in elements.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.layout().strides())
    }

    /// The type of the elements, such as "f32".
    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    /// Where the elements are, such as "cpu".
    #[getter]
    fn device(&self) -> String {
        self.0.device().to_string()
    }

    /// A copy of the elements, as a flat list in row-major order.
    #[getter]
    fn data(&self, py: Python) -> PyResult<Py<PyAny>> {
        raising(|| match self.0.dtype() {
            DType::Bool => self.0.to_vec::<bool>().into_py_any(py),
            dtype if dtype.is_float() => self.0.to_vec::<f64>().into_py_any(py),
            dtype if dtype.is_complex() => {
                let numbers = self.0.iter::<Complex<f64>>().map(|z| PyComplex::from_doubles(py, z.re, z.im));
                numbers.collect::<Vec<_>>().into_py_any(py)
            }
            _ => self.0.to_vec::<i64>().into_py_any(py),
        })
    }

    /// The address of the first element.
    fn data_ptr(&self) -> usize {
        self.0.data_ptr().addr()
    }

    /// As the function `from_dlpack`.
    #[staticmethod]
    #[pyo3(signature = (source, /, *, copy=None))]
    fn from_dlpack(source: &Bound<PyAny>, copy: Option<bool>) -> PyResult<Self> {
        from_dlpack(source, copy)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The export waits for the whole device, so every stream finds the data ready.
        let _ = stream;
        let wanted = dl_device.map(|(device_type, device_id)| DLDevice { device_type, device_id }.try_into());
        let device: Device = wanted.transpose().map_err(buffer_error)?.unwrap_or(self.0.device());
        let moves = device != self.0.device();
        let copying = match copy {
            Some(false) if moves => {
                return Err(PyBufferError::new_err(format!("a move to {device} is a copy")));
            }
            Some(false) => Copying::Never,
            None if !moves => Copying::IfReversed,
            _ => Copying::Always,
        };
        let export = || self.0.try_to(device).and_then(|tensor| tensor.to_dlpack_copying(copying));
        let managed = raising(|| export().map_err(buffer_error))?;
        capsule::wrap(py, managed, max_version.is_some_and(|(major, _)| major >= VERSION.major))
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        let DLDevice { device_type, device_id } = self.0.device().try_into().map_err(buffer_error)?;
        Ok((device_type, device_id))
    }

    fn __repr__(&self) -> PyResult<String> {
        raising(|| Ok(format!("{:?}", self.0)))
    }

    #[pyo3(signature = (include=None, exclude=None))]
    fn _repr_mimebundle_<'py>(
        &self,
        py: Python<'py>,
        include: Option<Bound<PyAny>>,
        exclude: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        // IPython filters the forms itself.
        let _ = (include, exclude);
        display::forms(py, || Ok(self.0.show()))
    }

    /// A view of this tensor's storage, as the displays should present it.
    fn _view(
        &self,
        layout: Option<(Vec<usize>, Vec<isize>, usize)>,
        name: Option<&str>,
        requires_grad: bool,
    ) -> PyResult<Self> {
        raising(|| {
            let view = match layout {
                Some((shape, strides, offset)) => self.0.as_strided(shape, strides, offset),
                None => self.0.shallow_clone(),
            };
            let view = if requires_grad { view.with_grad() } else { view };
            Ok(Self(name.map(|name| view.named(name)).unwrap_or(view)))
        })
    }
}

/// Shares the memory of anything that has `__dlpack__`, or of a DLPack capsule.
#[pyfunction]
#[pyo3(signature = (source, /, *, copy=None))]
pub fn from_dlpack(source: &Bound<PyAny>, copy: Option<bool>) -> PyResult<PyTensor> {
    let exported =
        if source.is_instance_of::<PyCapsule>() { source.clone() } else { ask_for_capsule(source)? };
    let managed = capsule::consume(exported.cast()?)?;
    let view = managed.header().map_err(buffer_error)?.dl_tensor;
    let tensor = Tensor::from_dlpack(managed).map_err(buffer_error)?;
    let is_shared =
        tensor.numel() == 0 || tensor.data_ptr().addr() == view.data.addr() + view.byte_offset as usize;
    match copy {
        Some(true) => raising(|| Ok(PyTensor(tensor.clone()))),
        Some(false) if !is_shared => {
            Err(PyBufferError::new_err("the memory is not aligned, so it must be copied"))
        }
        _ => Ok(PyTensor(tensor)),
    }
}

fn ask_for_capsule<'py>(source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    const DEFAULT_STREAM: i32 = 1;
    let py = source.py();
    if !source.hasattr("__dlpack__")? {
        let message =
            format!("{} has no __dlpack__; Tensor(shape, data) copies a list", source.get_type().name()?);
        return Err(PyTypeError::new_err(message));
    }
    let (device_type, device_id) = source.call_method0("__dlpack_device__")?.extract()?;
    let device = Device::try_from(DLDevice { device_type, device_id }).map_err(buffer_error)?;
    let options = [("stream", (device != Device::Cpu).then_some(DEFAULT_STREAM))].into_py_dict(py)?;
    let versioned = options.copy()?;
    versioned.set_item("max_version", (VERSION.major, VERSION.minor))?;
    match source.call_method("__dlpack__", (), Some(&versioned)) {
        // The standard's way to meet a producer older than 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            source.call_method("__dlpack__", (), Some(&options))
        }
        exported => exported,
    }
}

fn dtype_named(name: &str) -> PyResult<DType> {
    let unknown = || {
        PyValueError::new_err(format!("dtype must be one of {:?}, not {name:?}", DType::ALL.map(DType::name)))
    };
    DType::ALL.into_iter().find(|dtype| dtype.name() == name).ok_or_else(unknown)
}

/// The items as the narrowest of bool, i64 and f64 that holds them all.
fn flat_tensor(items: &[Bound<PyAny>]) -> PyResult<Tensor> {
    fn all<'py, T: FromPyObjectOwned<'py> + tensorbook::Element>(
        items: &[Bound<'py, PyAny>],
    ) -> PyResult<Tensor> {
        let values =
            items.iter().map(|item| item.extract::<T>().map_err(Into::into)).collect::<PyResult<_>>()?;
        Ok(Tensor::from_vec(values, [items.len()]))
    }
    if items.is_empty() {
        return all::<f64>(items);
    }
    let flat = all::<bool>(items).or_else(|_| all::<i64>(items)).or_else(|_| all::<f64>(items));
    flat.map_err(|error| PyTypeError::new_err(format!("data must be a flat sequence of numbers ({error})")))
}
