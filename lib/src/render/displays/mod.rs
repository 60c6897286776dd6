//! The displays, each of which renders to a [`page::Page`].

#[macro_use]
pub(super) mod page;

pub(super) mod card;
pub(super) mod columns;
mod curves;
pub(super) mod devices;
pub(super) mod diff;
pub(super) mod exercise;
pub(super) mod explain;
pub(super) mod graph;
pub(super) mod grid;
pub(super) mod group;
pub(super) mod heatmap;
pub(super) mod hist;
pub(super) mod image;
mod legend;
pub(super) mod listing;
pub(super) mod module;
mod mosaic;
pub(super) mod plot;
pub(super) mod profile;
pub(super) mod table;
pub(super) mod text;
pub(super) mod timeline;
