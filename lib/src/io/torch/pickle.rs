//! Reads a pickle into inert data. A global is only a name, and a call is only a record of its arguments.

use std::collections::HashMap;
use std::io::{BufRead, Read, Take};

use super::opcode::*;
use crate::base::error::{bail, ensure};
use crate::io::block::cut_short;
use crate::{Error, Result};

const MAX_BYTES: u64 = 256 << 20;
const MAX_NAME_BYTES: usize = 1024;
/// A tensor takes about 30.
const MAX_OPCODES: usize = 1 << 23;

/// A value's place in its [`Pickle`]. Values refer to each other by it, so they can be shared or cyclic.
pub(super) type Id = usize;

pub(super) enum Pickled {
    /// `None`, bytes, a set or a huge integer: nothing that could be or name a tensor.
    Other,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// A list or a tuple.
    List(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Global(String),
    Persistent(Id),
    Object(Box<Object>),
}

/// The result of a call that was not made.
pub(super) struct Object {
    pub callable: Id,
    pub arguments: Id,
    pub state: Option<Id>,
    /// Keys and values in turn, where it acts as a dict.
    pub pairs: Vec<Id>,
    /// Where it acts as a list.
    pub items: Vec<Id>,
}

pub(super) struct Pickle {
    pub values: Vec<Pickled>,
    pub root: Id,
    /// How many bytes it took.
    pub len: u64,
}

impl Pickle {
    /// Reads one pickle of protocol 2 to 5, and no byte after it.
    pub fn read(reader: &mut dyn BufRead) -> Result<Self> {
        let input = reader.take(MAX_BYTES);
        let mut machine =
            Machine { input, values: Vec::new(), stack: Vec::new(), marks: Vec::new(), memo: HashMap::new() };
        let root = machine.run();
        ensure!(machine.input.limit() > 0, "its pickle is larger than the limit of 256 MiB");
        Ok(Self { root: root?, len: MAX_BYTES - machine.input.limit(), values: machine.values })
    }

    /// The items of a list or tuple. Anything else has none.
    pub fn list(&self, id: Id) -> &[Id] {
        if let Pickled::List(items) = &self.values[id] { items } else { &[] }
    }

    /// A string, or the dotted name of a global. Anything else is empty, as is text too long to be a name.
    pub fn text(&self, id: Id) -> &str {
        match &self.values[id] {
            Pickled::Text(text) | Pickled::Global(text) if text.len() <= MAX_NAME_BYTES => text,
            _ => "",
        }
    }

    pub fn size(&self, id: Id) -> Option<usize> {
        if let Pickled::Int(number) = self.values[id] { number.try_into().ok() } else { None }
    }
}

struct Machine<'a> {
    input: Take<&'a mut dyn BufRead>,
    values: Vec<Pickled>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl Machine<'_> {
    fn run(&mut self) -> Result<Id> {
        for _ in 0..MAX_OPCODES {
            match self.uint(1)? as u8 {
                STOP => return self.pop(),
                opcode => self.step(opcode)?,
            }
        }
        bail!("its pickle has more than {MAX_OPCODES} operations, which is the limit")
    }

    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            PROTO => drop(self.uint(1)?),
            FRAME => drop(self.uint(8)?),
            MARK => self.marks.push(self.stack.len()),
            POP => drop(self.pop()?),
            POP_MARK | ADDITEMS => drop(self.pop_to_mark()?),
            BINPUT | LONG_BINPUT | MEMOIZE => {
                let key = if opcode == MEMOIZE { self.memo.len() as u64 } else { self.operand(opcode)? };
                self.memo.insert(key, *self.stack.last().ok_or_else(malformed)?);
            }
            BINGET | LONG_BINGET => {
                let key = self.operand(opcode)?;
                self.stack.push(*self.memo.get(&key).ok_or_else(malformed)?);
            }
            APPEND | APPENDS | SETITEM | SETITEMS | BUILD => self.extend(opcode)?,
            _ => {
                let value = self.create(opcode)?;
                self.stack.push(self.values.len());
                self.values.push(value);
            }
        }
        Ok(())
    }

    fn create(&mut self, opcode: u8) -> Result<Pickled> {
        Ok(match opcode {
            NONE | EMPTY_SET => Pickled::Other,
            NEWTRUE | NEWFALSE => Pickled::Bool(opcode == NEWTRUE),
            BININT => Pickled::Int((self.uint(4)? as i32).into()),
            BININT1 | BININT2 => Pickled::Int(self.operand(opcode)? as i64),
            LONG1 | LONG4 => long(&self.counted(opcode)?),
            BINFLOAT => Pickled::Float(f64::from_bits(self.uint(8)?.swap_bytes())),
            SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING => {
                Pickled::Text(String::from_utf8_lossy(&self.counted(opcode)?).into())
            }
            SHORT_BINBYTES | BINBYTES | BINBYTES8 | BYTEARRAY8 => {
                self.counted(opcode).map(|_| Pickled::Other)?
            }
            FROZENSET => self.pop_to_mark().map(|_| Pickled::Other)?,
            EMPTY_TUPLE | EMPTY_LIST => Pickled::List(Vec::new()),
            TUPLE1..=TUPLE3 => Pickled::List(self.pop_many(usize::from(opcode - TUPLE1) + 1)?),
            TUPLE | LIST => Pickled::List(self.pop_to_mark()?),
            EMPTY_DICT => Pickled::Dict(Vec::new()),
            DICT => Pickled::Dict(self.pop_to_mark()?),
            GLOBAL => Pickled::Global(format!("{}.{}", self.line()?, self.line()?)),
            STACK_GLOBAL => {
                let (name, module) = (self.pop()?, self.pop()?);
                Pickled::Global(format!("{:.64}.{:.64}", self.text(module)?, self.text(name)?))
            }
            BINPERSID => Pickled::Persistent(self.pop()?),
            REDUCE | NEWOBJ | NEWOBJ_EX => {
                let call = self.pop_many(if opcode == NEWOBJ_EX { 3 } else { 2 })?;
                let (callable, arguments) = (call[0], call[1]);
                Pickled::Object(Box::new(Object {
                    callable,
                    arguments,
                    state: None,
                    pairs: Vec::new(),
                    items: Vec::new(),
                }))
            }
            _ => bail!("its pickle has the unknown operation {opcode:#04x}"),
        })
    }

    /// Adds to the container that lies under its new contents on the stack.
    fn extend(&mut self, opcode: u8) -> Result<()> {
        let new = match opcode {
            APPEND | BUILD => self.pop_many(1)?,
            SETITEM => self.pop_many(2)?,
            _ => self.pop_to_mark()?,
        };
        match (opcode, &mut self.values[*self.stack.last().ok_or_else(malformed)?]) {
            (APPEND | APPENDS, Pickled::List(items)) | (SETITEM | SETITEMS, Pickled::Dict(items)) => {
                items.extend(new)
            }
            (APPEND | APPENDS, Pickled::Object(object)) => object.items.extend(new),
            (SETITEM | SETITEMS, Pickled::Object(object)) => object.pairs.extend(new),
            (BUILD, Pickled::Object(object)) => object.state = Some(new[0]),
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().ok_or_else(malformed)
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or_else(malformed)?))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        let count = self.marks.pop().and_then(|mark| self.stack.len().checked_sub(mark));
        self.pop_many(count.ok_or_else(malformed)?)
    }

    fn text(&self, id: Id) -> Result<&str> {
        if let Pickled::Text(text) = &self.values[id] { Ok(text) } else { Err(malformed()) }
    }

    fn uint(&mut self, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.input.read_exact(&mut bytes[..width]).map_err(cut_short)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// The number, key or length that follows an opcode.
    fn operand(&mut self, opcode: u8) -> Result<u64> {
        self.uint(match opcode {
            BININT1 | BINPUT | BINGET | LONG1 | SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => 1,
            BININT2 => 2,
            BINUNICODE8 | BINBYTES8 | BYTEARRAY8 => 8,
            _ => 4,
        })
    }

    /// Grows with what is really there, whatever length is claimed.
    fn counted(&mut self, opcode: u8) -> Result<Vec<u8>> {
        let (len, mut bytes) = (self.operand(opcode)?, Vec::new());
        ensure!(self.input.by_ref().take(len).read_to_end(&mut bytes)? as u64 == len, "it is cut short");
        Ok(bytes)
    }

    fn line(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        self.input.read_until(b'\n', &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).trim_end().into())
    }
}

/// A little-endian integer in two's complement.
fn long(bytes: &[u8]) -> Pickled {
    let mut wide = [if bytes.last().is_some_and(|last| *last >= 0x80) { 0xff } else { 0 }; 8];
    let Some(low) = wide.get_mut(..bytes.len()) else { return Pickled::Other };
    low.copy_from_slice(bytes);
    Pickled::Int(i64::from_le_bytes(wide))
}

fn malformed() -> Error {
    Error::new("its pickle is malformed")
}
