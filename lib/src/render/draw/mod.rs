//! Colours, numbers, markup, pictures and charts. Nothing here reads a tensor.

pub(super) mod axis;
pub(super) mod chart;
pub(super) mod color;
pub(super) mod html;
mod marks;
pub(super) mod number;
pub(super) mod paint;
pub(super) mod picture;
pub(super) mod terminal;
